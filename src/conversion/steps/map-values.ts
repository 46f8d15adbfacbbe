import { z } from 'zod'
import { CrdshiftError } from '../../object/errors.js'
import type { Json } from '../../object/json.js'
import { parsePath, type Path } from '../../object/path.js'
import { pathShape, update, type Operation, type StepDefinition } from '../operation.js'

export const mapValues: StepDefinition<{ path: string; values: Record<string, string | number | boolean> }> = {
  description: 'Renames values, one to one',
  shape: () => ({ path: pathShape, values: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])) }),
  compile({ path, values }) {
    const twice = JSON.stringify(Object.values(values).find((value, index, all) => all.indexOf(value) !== index))
    if (twice) throw new CrdshiftError(`two values become ${twice}, so the way back is ambiguous. Use a function step`)
    return mapValuesOperation(parsePath(path), new Map(Object.entries(values)))
  },
}

function mapValuesOperation(field: Path, values: ReadonlyMap<Json, Json>): Operation {
  return {
    paths: [field],
    allowedInMetadata: true,
    run: (object) => update(object, field, (value) => values.get(value) ?? value),
    reverse: () => mapValuesOperation(field, new Map([...values].map(([from, to]) => [to, from]))),
    trace: (path) => path,
    convertFieldSet: (set) => set,
  }
}
