# Judges a pull request that changes the CRDs in crds/ against the manifests in apps/. It needs no cluster and no secret.
name: CRD upgrade
on:
  pull_request:
    paths: ['crds/**']
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # The package is not published. Keep the tarball that `npm pack` makes in the repository, or in your own registry.
      - run: npm install --global ./tools/crdshift.tgz
      - run: crdshift check -f crds/ --from base/crds/ --objects apps/ --fail-on loss -o markdown >> "$GITHUB_STEP_SUMMARY"
