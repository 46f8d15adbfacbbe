import { build } from 'rolldown'

/** The tests start the command line about a thousand times, and it starts much sooner from a few files than from hundreds. */
export default async function setup() {
  await build({
    input: 'dist/cli/main.js',
    platform: 'node',
    // These load files of their own at run time.
    external: ['jiti', 'pino'],
    // As deep as dist/cli, so that paths to the package's own files still hold.
    output: { dir: 'build/cli', cleanDir: true },
  })
}
