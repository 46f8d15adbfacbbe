import { definePack } from '../../index.js'
import { CLAIMS, cloudNamed } from './claims.js'
import { addWorkspaceController } from './controller.js'

/** The nodes of KAITO's Workspaces, from Karpenter's Machines or NodeClaims. Their workloads are KAITO's business. */
export default definePack({
  name: 'kaito',
  successions: [CLAIMS],
  controllers: (manager) => addWorkspaceController(manager, cloudNamed(process.env.CLOUD_PROVIDER)),
})
