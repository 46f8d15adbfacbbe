import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

// Where the Linux distributions keep their authorities. Only the first bundle that exists is read.
const BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/tls/cacert.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
]
const FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs']

/** The authorities that the system trusts, found where kubectl finds them. Undefined stands for Node's own list. */
export function systemAuthorities(env: Record<string, string | undefined>): string[] | undefined {
  // These systems keep their authorities behind an API that Node 20 cannot call.
  if (process.platform === 'darwin' || process.platform === 'win32') return undefined
  const bundle = (env.SSL_CERT_FILE ? [env.SSL_CERT_FILE] : BUNDLES).map(readOrSkip).find(Boolean)
  const files = (env.SSL_CERT_DIR ? env.SSL_CERT_DIR.split(':') : FOLDERS).flatMap(filesIn)
  return [...new Set([bundle, ...files.map(readOrSkip)].flatMap(certificatesIn))]
}

/**
 * Gives what a CA file holds now, so that a rotation is seen by the next request. The read costs far less than the request.
 * While the file is missing or half written, the last usable content stays in force.
 */
export function followCaFile(file: string, initial: Buffer): () => Buffer {
  let current = initial
  return () => {
    const read = readOrSkip(file)
    if (read && !read.equals(current) && certificatesIn(read).length > 0) current = read
    return current
  }
}

/** Each certificate apart, because Node would drop all that follow a damaged one. */
export function certificatesIn(pem: Buffer | undefined): string[] {
  return pem?.toString().match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []
}

function filesIn(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name))
  } catch {
    return []
  }
}

function readOrSkip(file: string): Buffer | undefined {
  try {
    return readFileSync(file)
  } catch {
    return undefined
  }
}
