import { CrdshiftError, definePack, type Pack } from '../../index.js'
import { checkBlueprint } from './check.js'
import { FUNCTIONS, functionFault, type KanisterFunction } from './functions.js'

export type { KanisterFunction }

/**
 * Kanister's Blueprint validator, for a controller that also has functions of your own.
 *
 * @example
 * import { kanisterPack } from 'crdshift/packs/kanister'
 *
 * export default kanisterPack({ functions: { SnapshotZfs: { required: ['pool'], optional: ['recursive'] } } })
 */
export function kanisterPack({ functions = {} }: { functions?: Record<string, KanisterFunction> } = {}): Pack {
  for (const [name, declared] of Object.entries(functions)) {
    const fault = functionFault(declared)
    if (fault) throw new CrdshiftError(`functions.${name}: ${fault}`)
  }
  const registered = new Map(Object.entries({ ...FUNCTIONS, ...functions }))
  return definePack({
    name: 'kanister',
    admission: [
      {
        name: 'blueprints.cr.kanister.io',
        path: '/validate/v1alpha1/blueprint',
        group: 'cr.kanister.io',
        version: 'v1alpha1',
        kind: 'Blueprint',
        plural: 'blueprints',
        operations: ['create', 'update'],
        validate: (blueprint) => checkBlueprint(blueprint, registered),
        denial: (errors) => `Invalid blueprint, ${errors.map(({ message }) => `${message}\n`).join('')}`,
      },
    ],
  })
}

export default kanisterPack()
