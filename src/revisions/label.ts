import { hasStatus, ignoreGone } from '../kube/errors.js'
import type { Scope } from './references.js'
import { Results, Unfit, type RevisionResult } from './results.js'
import { labelsToSet, revisionsApi, survey } from './survey.js'

/** Sets the labels that are missing or wrong, in place. */
export async function labelRevisions(scope: Scope, dryRun: boolean): Promise<RevisionResult[]> {
  const results = new Results()
  await results.each(
    (await survey(scope)).members,
    ({ revision }) => revision.metadata,
    async (member) => {
      const { revision, payload } = member
      if ('error' in payload) throw new Unfit(`it cannot be decoded: ${payload.error}`)
      const labels = labelsToSet(scope.family, member)
      if (Object.keys(labels).length === 0) return
      // A merge patch leaves the bytes of `data` alone, where apply would sort its keys. The uid keeps it off a namesake.
      const patched = await revisionsApi(scope)
        .patch(revision.metadata, { metadata: { uid: revision.metadata.uid, labels } }, { dryRun, metadataOnly: true })
        .catch(ignoreGone)
        .catch(explainImmutable)
      if (patched) results.set(revision.metadata, 'labelled')
    },
  )
  return results.list()
}

/** The server's own message quotes the whole payload. */
export function explainImmutable(error: unknown): never {
  if (!hasStatus(error, 422) || !error.status.details?.causes?.some(({ field }) => field === 'data')) throw error
  throw new Unfit('it refuses every patch, because its data was stored with spaces or with unescaped <, > or &', {
    cause: error,
  })
}
