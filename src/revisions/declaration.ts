import { z } from 'zod'
import { conversionShape } from '../conversion/declaration.js'
import { parsePath } from '../object/path.js'
import { functionShape } from '../object/shapes.js'

const path = z.string().refine((text) => isPath(text), 'expected a path such as spec.revisionName')

export const familyShape: z.ZodType = z.strictObject({
  labelPrefix: z.string().regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/, 'expected a DNS name such as example.com'),
  group: z.string(),
  version: z.string(),
  conversions: z.array(conversionShape(true)).optional(),
  decode: functionShape.optional(),
  complete: functionShape.optional(),
  name: functionShape,
  referrers: z.array(
    z.strictObject({ group: z.string(), plural: z.string(), paths: z.array(path), immutable: z.boolean().optional() }),
  ),
  frozenOwners: z.array(z.string()).optional(),
  dedupeWarning: z.string().optional(),
})

function isPath(text: string): boolean {
  try {
    return parsePath(text).length > 0
  } catch {
    return false
  }
}
