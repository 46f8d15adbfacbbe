import type { Pack } from '../../../src/index.js'

/** Recipes that are kept in revisions. A Meal can be repointed, and a Menu cannot. */
export const recipes = (group: string): Pack => ({
  name: 'recipes',
  conversions: [
    {
      group,
      kind: 'Recipe',
      hops: [{ from: 'v1', to: 'v2', steps: [{ move: { from: 'spec.minutes', to: 'spec.time.minutes' } }] }],
    },
  ],
  revisions: [
    {
      labelPrefix: group,
      group,
      version: 'v2',
      name: (owner, { apiVersion, metadata }) => `${owner}-${metadata.name}-${apiVersion.split('/')[1]}`,
      referrers: [
        { group, plural: 'meals', paths: ['spec.recipe', 'status.cookedBy'] },
        { group, plural: 'menus', paths: ['spec.recipe'], immutable: true },
      ],
      dedupeWarning: 'Meals will share a recipe.',
    },
  ],
})
