import { changeType, definePack, listToMap, move, type FunctionStep } from 'crdshift'

interface Backup {
  spec?: { keepDays?: number; keepHours?: number }
}

/** Rounding loses hours on the way back. Nothing here has to save them: the remainder does. */
const daysToHours: FunctionStep<Backup> = {
  forward({ spec }) {
    if (spec?.keepDays !== undefined) spec.keepHours = spec.keepDays * 24
    delete spec?.keepDays
  },
  backward({ spec }) {
    if (spec?.keepHours !== undefined) spec.keepDays = Math.ceil(spec.keepHours / 24)
    delete spec?.keepHours
  },
  renames: { 'spec.keepDays': 'spec.keepHours' },
  drops: ['spec.keepHours'],
}

export default definePack({
  name: 'backups',
  conversions: [
    {
      group: 'example.com',
      kind: 'Backup',
      hops: [
        {
          from: 'v1alpha1',
          to: 'v1beta1',
          steps: [
            move({ from: 'spec.bucket', to: 'spec.target.bucket' }),
            changeType({ path: 'spec.encrypt', from: 'string', to: 'boolean' }),
          ],
        },
        {
          from: 'v1beta1',
          to: 'v1',
          steps: [daysToHours, listToMap({ path: 'spec.tags', key: 'name', value: 'value' })],
        },
      ],
    },
  ],
})
