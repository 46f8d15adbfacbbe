import { defineConfig } from 'vitest/config'

const slow = { testTimeout: 300_000, hookTimeout: 180_000, globalSetup: ['test/support/fetch-programs.ts'] }

const { CI, CRDSHIFT_HELM, CRDSHIFT_UPSTREAM } = process.env
const exclude = ['**/{chart,helm}.test.ts']
const chartTests = ['test', ...(CRDSHIFT_UPSTREAM ? ['test/conformance'] : [])].map(
  (folder) => `${folder}/{chart,helm}.test.ts`,
)

export default defineConfig({
  test: {
    // Each story file runs a control plane, and mostly waits for it.
    maxWorkers: 3,
    globalSetup: ['test/support/bundle.ts'],
    projects: [
      { test: { name: 'unit', include: ['src/**/*.test.ts'], testTimeout: 180_000 } },
      { test: { name: 'stories', include: ['test/*.test.ts'], exclude, ...slow } },
      // The conformance suite needs upstream projects' files, which a clone does not have.
      ...(CRDSHIFT_UPSTREAM
        ? [{ test: { name: 'conformance', include: ['test/conformance/*.test.ts'], exclude, ...slow } }]
        : []),
      // Installing needs a package registry, and tests what is committed.
      ...(CI ? [{ test: { name: 'install', include: ['test/install/*.test.ts'], ...slow } }] : []),
      // The tests of the chart and of release records need helm, whose path this variable gives.
      ...(CRDSHIFT_HELM ? [{ test: { name: 'chart', include: chartTests, ...slow } }] : []),
    ],
  },
})
