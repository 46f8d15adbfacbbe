import type { Pack } from '../pack/pack.js'

type Load = () => Promise<{ default: Pack }>

/** The only list of the built-in packs. Each is loaded on demand, since it imports the whole public API. */
export const BUILT_IN_PACKS = new Map<string, Load>([
  ['kaito', () => import('./kaito/index.js')],
  ['kanister', () => import('./kanister/index.js')],
  ['kubevirt', () => import('./kubevirt/index.js')],
  ['karpenter', () => import('./karpenter/index.js')],
])
