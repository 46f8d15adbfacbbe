// A folder of src/ imports only from the rows below its own. docs/explanation/architecture.md explains each.
const LAYERS = [
  ['cli'],
  ['index.js', 'testing.js', 'library'],
  ['packs'],
  ['serve', 'sandbox'],
  ['restore'],
  ['upgrade', 'rescue', 'copy'],
  ['plan'],
  ['check', 'status'],
  ['references', 'revisions', 'succession'],
  ['pause'],
  ['migration', 'backup'],
  ['manifests'],
  ['write'],
  ['webhook'],
  ['runtime'],
  ['kube'],
  ['verify', 'draft'],
  ['pack'],
  ['conversion', 'admission'],
  ['record'],
  ['report'],
  ['schema', 'yaml'],
  ['object'],
]
const rowOf = (folder) => LAYERS.findIndex((row) => row.includes(folder))

// These change no object of a user's: only CRDs, crdshift's own registrations, and the demo's sandbox.
const MAY_PATCH = [
  'src/check/apply.ts',
  'src/migration/trim.ts',
  'src/migration/crd-writer.ts',
  'src/migration/old-writers.ts',
  'src/serve/admission/sweep.ts',
  'src/cli/demo/**',
]

const PURE = { group: ['node:*', 'node:*/*', '!node:{crypto,net,vm}'], message: 'This layer is pure.' }

const restrict = (files, patterns) => ({ files: [files], rules: { 'no-restricted-imports': ['error', { patterns }] } })

/** The rule for the files of a folder that lie `depth` levels below src/. */
function layerRule(folder, depth) {
  const above = LAYERS.slice(0, rowOf(folder) + 1)
    .flat()
    .filter((name) => name !== folder)
  const group = above.map((name) => '../'.repeat(depth) + (name.endsWith('.js') ? name : `${name}/**`))
  // A pack's `controllers` are given the runtime's Manager, so the Pack type has to name it.
  const downwards = { group, message: 'Imports go only downwards.', allowTypeImports: folder === 'pack' }
  return restrict(
    `src/${folder}${'/*'.repeat(depth)}`,
    rowOf(folder) >= rowOf('verify') ? [downwards, PURE] : [downwards],
  )
}

export default {
  plugins: ['typescript', 'import', 'unicorn', 'oxc', 'vitest'],
  categories: { correctness: 'error' },
  ignorePatterns: ['dist', 'build'],
  rules: {
    'import/no-cycle': 'error',
    eqeqeq: 'error',
    'no-console': 'error',
    'typescript/no-explicit-any': 'error',
    'typescript/no-non-null-assertion': 'error',
    'typescript/no-misused-promises': 'error',
    'typescript/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    'typescript/explicit-function-return-type': ['error', { allowExpressions: true }],
    'vitest/expect-expect': ['error', { assertFunctionNames: ['expect', 'expect*'] }],
    'vitest/require-to-throw-message': 'off',
  },
  overrides: [
    ...LAYERS.flat().flatMap((folder) => [1, 2, 3].map((depth) => layerRule(folder, depth))),
    // The loader gives a pack file the public API.
    restrict('src/library/load-packs.ts', [{ group: ['../cli/**'], message: 'Imports go only downwards.' }]),
    restrict('src/packs/*/*', [
      { group: ['../**', '!../../index.js'], message: "A built-in pack uses only the public API, as a user's would." },
    ]),
    {
      files: LAYERS.slice(0, rowOf('write'))
        .flat()
        .map((folder) => `src/${folder}/**`),
      excludeFiles: [...MAY_PATCH, 'src/packs/**'],
      rules: {
        'no-restricted-properties': [
          'error',
          ...['patch', 'put', 'apply'].map((property) => ({ property, message: 'Change objects through src/write.' })),
        ],
      },
    },
    {
      files: ['**/*.test.ts', 'test/**', 'bench/**', 'scripts/**', '*.mjs'],
      rules: {
        'no-restricted-imports': 'off',
        'no-restricted-properties': 'off',
        'typescript/explicit-function-return-type': 'off',
      },
    },
  ],
}
