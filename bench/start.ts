import { compare, timeShell } from './measure.js'

const contender = (name: string, script: string) => ({
  name,
  run: async () => ({ ms: 1000 * (await timeShell(script)) }),
})

export const benchStart = () =>
  compare('Start-up', 41, [
    contender('node -e 0', '"$NODE" -e 0'),
    contender('crdshift --help', '"$NODE" "$CRDSHIFT" --help'),
  ])
