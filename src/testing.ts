export { startSandbox, type Sandbox, type SandboxOptions } from './sandbox/sandbox.js'
export { verify, type VerifyOptions } from './packs/verify-pack.js'
export type { VerifyReport } from './verify/report.js'
