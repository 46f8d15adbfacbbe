import { JANITOR_ARGUMENT, runJanitor } from '../sandbox/janitor.js'

// The standalone executable starts here. It is also the only Node that a sandbox has for its janitor.
if (process.argv[2] === JANITOR_ARGUMENT) runJanitor()
else void import('./main.js')
