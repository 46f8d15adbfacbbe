import { z } from 'zod'
import { getIn, setIn } from '../../object/edit.js'
import { isObject, type Json } from '../../object/json.js'
import { parsePath, startsWith, type Path } from '../../object/path.js'
import { withoutOwned } from '../field-sets.js'
import { pathShape, type Operation, type StepDefinition } from '../operation.js'

const defaultShape = z.unknown().optional().describe('Filled in on the way to the version that has the field')

export const add: StepDefinition<{ path: string; default?: Json }> = {
  description: 'Only the newer version has this field',
  shape: () => ({ path: pathShape, default: defaultShape as z.ZodType<Json | undefined> }),
  compile: (options) => addOperation(parsePath(options.path), options.default),
}

export const remove: typeof add = {
  ...add,
  description: 'Only the older version has this field',
  compile: (options) => removeOperation(parsePath(options.path), options.default),
}

function addOperation(field: Path, fallback: Json | undefined): Operation {
  return {
    paths: [field],
    run(object) {
      if (fallback === undefined || getIn(object, field) !== undefined) return object
      // Like a schema's default, it fills in a field and never creates the field's parent.
      return isObject(getIn(object, field.slice(0, -1))) ? setIn(object, field, fallback) : object
    },
    reverse: () => removeOperation(field, fallback),
    trace: (path) => path,
    convertFieldSet: (set) => set,
  }
}

function removeOperation(field: Path, fallback: Json | undefined): Operation {
  return {
    paths: [field],
    run: (object) => setIn(object, field, undefined),
    reverse: () => addOperation(field, fallback),
    trace: (path) => (startsWith(path, field) ? undefined : path),
    convertFieldSet: (set) => withoutOwned(set, field),
  }
}
