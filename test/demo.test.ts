import { readdirSync } from 'node:fs'
import { expect, test } from 'vitest'
import { cli, scratch } from './support/cli.js'
import { kubeconfigFor } from './support/servers.js'

test("the demo tells its story without the user's cluster, and leaves nothing behind", async () => {
  const temporary = scratch()

  const run = await cli(['demo'], { env: { TMPDIR: temporary, KUBECONFIG: kubeconfigFor('not a server') } })

  expect(run.stdout).toMatch(
    /300 as \S+\/v1alpha1\n[^]*"replicas":9\},"tier":"gold"[^]*Refused: [^]*300 as \S+\/v1\n +storedVersions: v1\n[^]*300 of 300 read back/,
  )
  expect(run.stdout).toMatch(
    /--pause-api[^]*300 as \S+\/v1\n[^]*restore[^]*"size":5[^]*300 of 300 read back at v1alpha1/,
  )
  expect(run.code).toBe(0)
  expect(readdirSync(temporary)).toEqual([])
})
