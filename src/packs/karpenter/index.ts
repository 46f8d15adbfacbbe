import { definePack } from '../../index.js'
import { checks } from './checks.js'
import { ec2NodeClass } from './ec2-node-class.js'
import { nodeClaim } from './node-claim.js'
import { nodePool } from './node-pool.js'

/** Karpenter's API on AWS, between v1beta1 and v1. */
export default definePack({ name: 'karpenter', conversions: [nodePool, nodeClaim, ec2NodeClass], checks })
