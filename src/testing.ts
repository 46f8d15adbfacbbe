export { startSandbox, type Sandbox, type SandboxOptions } from './sandbox/sandbox.js'
export { verify, type VerifyOptions } from './library/verify.js'
export type { VerifyReport } from './verify/report.js'
