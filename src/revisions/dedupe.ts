import { versionOf } from '../object/crd.js'
import { sorted } from '../object/edit.js'
import { addTo } from '../object/groups.js'
import { stringifyJson } from '../object/json.js'
import { explainImmutable } from './label.js'
import { withoutVolatileMetadata } from './payload.js'
import type { Scope } from './references.js'
import {
  deleteReplaced,
  replacedBy,
  REPLACES,
  repointAll,
  restoreMissing,
  withOwners,
  type Replacement,
} from './replace.js'
import { Results, type RevisionResult } from './results.js'
import { ownedBy } from './store.js'
import { frozenBy, labelsToSet, revisionsApi, survey, type Member, type Survey } from './survey.js'

/** Identical revisions of one namespace. */
export interface Duplicates {
  keeper: Member
  others: Member[]
  /** What the others take, as JSON. */
  bytes: number
}

/** Keeps the annotation far below the server's limit. */
const MOST_NAMES_RECORDED = 500

/** Only revisions in the current version are shared, since a project's own upgrade deletes an old one whoever else uses it. */
export async function findDuplicates(scope: Scope): Promise<{ groups: Duplicates[]; found: Survey }> {
  const found = await survey(scope)
  const alike = new Map<string, Member[]>()
  for (const member of found.members) {
    const { revision, payload } = member
    if ('error' in payload || !payload.isWhole || versionOf(payload.object.apiVersion) !== scope.family.version)
      continue
    if (frozenBy(scope.family, member) || revision.metadata.deletionTimestamp) continue
    const key = `${revision.metadata.namespace} ${stringifyJson(sorted(withoutVolatileMetadata(payload.object)))}`
    addTo(alike, key, member)
  }
  // A run that was killed goes on with the same keeper. One with no owner is preferred, as nothing collects it.
  const rank = ({ revision }: Member): number =>
    Number(!revision.metadata.ownerReferences?.length) * 1e6 + replacedBy(revision).length
  const groups = [...alike.values()].flatMap((members): Duplicates[] => {
    const [keeper, ...others] = members.toSorted((a, b) => rank(b) - rank(a))
    const bytes = others.reduce((total, { revision }) => total + Buffer.byteLength(stringifyJson(revision)), 0)
    return keeper && others.length > 0 ? [{ keeper, others, bytes }] : []
  })
  return { groups, found }
}

/** Makes every user an owner of the revision that stays, repoints them, and deletes the rest. */
export async function mergeDuplicates(
  scope: Scope,
  { groups, found }: { groups: Duplicates[]; found: Survey },
): Promise<RevisionResult[]> {
  const results = new Results()
  await restoreMissing(scope, found, results, false)
  const replacements: Replacement[] = []
  await results.each(
    groups,
    ({ keeper }) => keeper.revision.metadata,
    async ({ keeper, others }) => {
      const api = revisionsApi(scope)
      const current = await api.get(keeper.revision.metadata, { metadataOnly: true })
      const owners = [keeper, ...others].flatMap(({ revision, references }) => [
        ...(revision.metadata.ownerReferences ?? []),
        ...references.map(({ object }) => ownedBy(object)),
      ])
      const names = [
        ...new Set([...replacedBy(current), ...others.map(({ revision }) => revision.metadata.name)]),
      ].slice(-MOST_NAMES_RECORDED)
      const metadata = {
        uid: keeper.revision.metadata.uid,
        resourceVersion: current.metadata.resourceVersion,
        // The garbage collector cannot take an owner off a revision whose keys are unsorted, so it must not wait to.
        ownerReferences: withOwners(current.metadata.ownerReferences, owners)?.map((owner) => ({
          ...owner,
          blockOwnerDeletion: undefined,
        })),
        labels: labelsToSet(scope.family, keeper),
        annotations: { [REPLACES]: names.join(',') },
      }
      await api.patch(current.metadata, { metadata }, { metadataOnly: true }).catch(explainImmutable)
      await results.each(
        others,
        ({ revision }) => revision.metadata,
        async (old) => {
          const replacement = { old, successor: current.metadata.name }
          await repointAll(replacement)
          replacements.push(replacement)
        },
      )
    },
  )
  await deleteReplaced(scope, replacements, results, 'merged')
  return results.list()
}
