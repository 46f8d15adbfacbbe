import { copyFileSync, cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { findPrograms } from '../../src/sandbox/programs.js'
import { scratch, start, until } from '../support/cli.js'

const script = (name: string, ...args: string[]) =>
  start('node_modules/.bin/jiti', [`scripts/${name}.ts`, ...args]).done

test('the executable works alone in a folder, with no Node on the PATH', async () => {
  const [built, cwd, temporary] = [scratch(), scratch(), scratch()]
  expect(await script('dist', built)).toMatchObject({ code: 0 })
  expect(readFileSync(join(built, 'THIRD_PARTY_LICENSES'), 'utf8')).toMatch(/^Node\.js v[^]*^yaml \d.* \(ISC\)$/m)
  copyFileSync(join(built, 'crdshift'), join(cwd, 'crdshift'))
  const { apiServer, etcd } = await findPrograms()
  const env = { PATH: cwd, TMPDIR: temporary, TEST_ASSET_KUBE_APISERVER: apiServer, TEST_ASSET_ETCD: etcd }
  const run = (...args: string[]) => start('crdshift', args, { cwd, env })

  expect(await run('demo').done).toMatchObject({ code: 0, stdout: expect.stringContaining('300 of 300 read back') })

  cpSync('examples/backups', cwd, { recursive: true })
  expect(await run('verify', '--pack=pack.ts', '--crds=crd.yaml', '-o', 'json').done).toMatchObject({
    stderr: '',
    json: { ok: true },
  })
  for (const [pack, apiVersion, kind] of [
    ['flux', 'source.toolkit.fluxcd.io/v1beta2', 'Bucket'],
    ['karpenter', 'karpenter.sh/v1beta1', 'NodePool'],
  ]) {
    writeFileSync(join(cwd, 'old.yaml'), `apiVersion: ${apiVersion}\nkind: ${kind}\n`)
    const { stdout } = await run('convert', '-f', 'old.yaml', '--to=v1', `--pack=${pack}`).done
    expect(parse(stdout)).toEqual({ apiVersion: apiVersion.replace(/beta\d/, ''), kind })
  }

  // The executable is its own janitor, which cleans up after a kill.
  const sandbox = run('sandbox')
  await sandbox.printed('etcd: ')
  expect(readdirSync(temporary)).toHaveLength(1)
  sandbox.child.kill('SIGKILL')
  await until(() => readdirSync(temporary).length === 0)
})

test('the krew manifest has a platform for each archive', async () => {
  const [sums, sha256] = [join(scratch(), 'SHA256SUMS'), 'a'.repeat(64)]
  writeFileSync(sums, `${sha256}  crdshift-darwin-arm64.tar.gz\n${sha256}  crdshift-0.1.0.tgz\n`)
  const { stdout } = await script('krew', 'https://example.com/crdshift', 'v0.1.0', sums)
  expect(parse(stdout).spec.platforms).toEqual([
    {
      selector: { matchLabels: { os: 'darwin', arch: 'arm64' } },
      uri: 'https://example.com/crdshift/releases/download/v0.1.0/crdshift-darwin-arm64.tar.gz',
      sha256,
      bin: 'crdshift',
    },
  ])
})
