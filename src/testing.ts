export { startSandbox, type Sandbox, type SandboxOptions } from './sandbox/sandbox.js'
