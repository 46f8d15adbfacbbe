# Builds everything that a release holds, and attaches it to a draft. A person publishes the draft.
name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  executable:
    strategy:
      matrix:
        # Node does not support single executables on Intel macOS.
        include:
          - { runner: ubuntu-24.04, platform: linux-amd64 }
          - { runner: ubuntu-24.04-arm, platform: linux-arm64 }
          - { runner: macos-15, platform: darwin-arm64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - run: npm run dist
      - name: Check the version, and load a TypeScript pack with no Node on the PATH
        run: |
          test "v$(release/crdshift --version)" = "$GITHUB_REF_NAME"
          PATH=/nonexistent release/crdshift verify --pack examples/backups/pack.ts --crds examples/backups/crd.yaml
      - run: tar -czf crdshift-${{ matrix.platform }}.tar.gz -C release crdshift LICENSE THIRD_PARTY_LICENSES
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: crdshift-*.tar.gz

  release:
    needs: executable
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: azure/setup-helm@v4
      - uses: docker/setup-buildx-action@v3
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - run: npm ci
      - name: Make the image
        run: >-
          docker buildx build . --platform linux/amd64,linux/arm64 --tag "crdshift:${GITHUB_REF_NAME#v}"
          --output type=oci,dest=release/crdshift-image.tar
      - name: Make the chart package
        run: >-
          helm package charts/crdshift --destination release
          --version "${GITHUB_REF_NAME#v}" --app-version "${GITHUB_REF_NAME#v}"
      - name: Make the checksums and the krew manifest
        run: |
          (cd release && sha256sum crdshift-* >SHA256SUMS)
          npx jiti scripts/krew.ts "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" release/SHA256SUMS >release/crdshift.yaml
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes release/*
        env:
          GH_TOKEN: ${{ github.token }}
