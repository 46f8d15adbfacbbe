import { findPrograms } from '../../src/sandbox/programs.js'

/** Fills the cache once, with progress, before any test's clock runs. */
export default async function setup() {
  await findPrograms({ onProgress: (message) => process.stderr.write(`${message}\n`) })
}
