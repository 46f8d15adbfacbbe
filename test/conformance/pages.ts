import { expect } from 'vitest'
import { checkFromFiles } from '../../src/index.js'
import type { Loose } from '../support/servers.js'
import { upstreamPath } from './upstream.js'

/** What a command printed, without what differs from one machine or run to the next. */
export const pageOf = ({ stdout }: { stdout: string }) =>
  stdout
    .replaceAll(upstreamPath('upgrades/'), '')
    .replaceAll(upstreamPath('karpenter/'), '')
    .replace(/\S+\/\d{8}T\d{6}Z-\w+/g, 'BACKUP')

export const expectPage = (name: string, run: { stdout: string }) =>
  expect(pageOf(run)).toMatchFileSnapshot(`pages/${name}.txt`)

/** The check from files finds the losses and the invalid objects that this live one found. */
export async function expectSameFromFiles(
  live: Loose,
  old: string,
  next: string,
  objects: string,
  packs: Loose[] = [],
) {
  const found = ({ crds }: Loose) =>
    crds.flatMap(({ name, findings }: Loose) =>
      findings
        .filter(({ code }: Loose) => code === 'loss' || code === 'invalid')
        .map(({ path, message, objects: named }: Loose) => [
          name,
          path,
          message,
          named.map((each: Loose) => each.name).sort(),
        ]),
    )
  const report = await checkFromFiles({ from: upstreamPath(old), crds: upstreamPath(next), objects: [objects], packs })
  expect(found(report)).toEqual(found(live))
  expect(report.crds.map((crd) => crd.objects)).toEqual(live.crds.map((crd: Loose) => crd.objects))
}

export const backupIn = ({ stdout }: { stdout: string }) => /The backup is in (\S+)/.exec(stdout)?.[1] ?? ''
