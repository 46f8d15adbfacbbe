name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        node: [20, 24]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: azure/setup-helm@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/crdshift
          key: control-plane-${{ runner.os }}-${{ hashFiles('src/sandbox/envtest-checksums.ts') }}
      - run: .ci/run
