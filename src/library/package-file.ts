import { fileURLToPath } from 'node:url'

/** The path of a file that is published with the package. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url))
}
