import { z } from 'zod'

const word = z.string().min(1)
const kindShape = z.strictObject({ group: word, kind: word, plural: word, versions: z.array(word).min(1) })

export const successionShape: z.ZodType = z.strictObject({
  from: kindShape,
  to: kindShape,
  gate: z.string().regex(/^[A-Za-z][A-Za-z0-9]*$/, 'expected a name such as NodeClaims'),
  preferredSince: z
    .string()
    .regex(/^\d+\.\d+$/, 'expected a Kubernetes release such as 1.29')
    .optional(),
  ownerLabels: z.strictObject({ name: word, namespace: word }),
})
