import { definePack } from '../../index.js'
import { CLAIMS, cloudNamed } from './claims.js'
import { addWorkspaceController } from './controller.js'

/** Provisions nodes for KAITO's Workspaces through Karpenter's Machines or NodeClaims. KAITO runs the workloads. */
export default definePack({
  name: 'kaito',
  successions: [CLAIMS],
  controllers: (manager) => addWorkspaceController(manager, cloudNamed(process.env.CLOUD_PROVIDER)),
})
