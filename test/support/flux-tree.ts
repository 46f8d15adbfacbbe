const HELM = 'helm.toolkit.fluxcd.io/«v2beta1|v2»'
const SOURCE = 'source.toolkit.fluxcd.io/«v1beta2|v1»'
const RELEASE = 'group: helm.toolkit.fluxcd.io, version: «v2beta1|v2», kind: HelmRelease'

/** A base, three overlays and a cluster's Kustomization, with each kind of reference. `«old|new»` marks each change. */
export const FLUX_TREE = {
  'apps/base/kustomization.yaml': 'resources: [release.yaml, repository.yaml, settings.yaml]\n',
  'apps/base/settings.yaml':
    'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: settings }\ndata: { host: shop.example, url: $(URL) }\n',
  'apps/base/repository.yaml': `apiVersion: ${SOURCE}
kind: HelmRepository
metadata: { name: charts }
spec: { interval: 1h, url: https://charts.example }
`,
  'apps/base/release.yaml': `apiVersion: ${HELM} # see the runbook
kind: HelmRelease
metadata:
  name: web
spec:
  interval: 10m
  chart:
    spec:
      chart: web
      sourceRef: { apiVersion: ${SOURCE}, kind: HelmRepository, name: charts }
  values:
    replicas: 1
    host: localhost
    extraObjects:
      - apiVersion: notification.toolkit.fluxcd.io/«v1beta1|v1beta3»
        kind: Provider
        metadata: { name: chat }
        spec: { type: slack }
`,
  'apps/production/kustomization.yaml': `apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
components: [../retries]
patches:
  - target:
      group: helm.toolkit.fluxcd.io
      version: «v2beta1|v2» # Black Friday
      kind: HelmRelease
      name: web
    patch: |-
      - op: replace
        path: /spec/values/replicas
        value: 12
  - patch: |
        # Größer als in staging
        apiVersion: ${HELM}
        kind: HelmRelease
        metadata: {name: web}

        spec:
          timeout: 20m # slow disks

  - path: interval.yaml
    target: { ${RELEASE} }
`,
  'apps/production/interval.yaml': '- { op: replace, path: /spec/interval, value: 1m }\n',
  'apps/retries/kustomization.yaml': `apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { ${RELEASE} }
    patch: '[{"op": "add", "path": "/spec/install", "value": {"remediation": {"retries": 3}}}]'
`,
  'apps/staging/kustomization.yaml': `resources: [../base]
namePrefix: staging-
patchesStrategicMerge: [release.yaml]
patchesJson6902:
  - target: { ${RELEASE}, name: web }
    path: suspend.json
replacements:
  - source: { kind: ConfigMap, name: settings, fieldPath: data.host }
    targets:
      - select: { ${RELEASE} }
        fieldPaths: [spec.values.host]
  - path: url.yaml
`,
  'apps/staging/suspend.json': '[{ "op": "add", "path": "/spec/suspend", "value": true }]\n',
  'apps/staging/release.yaml': `apiVersion: ${HELM}
kind: HelmRelease
metadata: { name: web }
spec:
  values:
    replicas: 2
    extraObjects: null
`,
  'apps/staging/url.yaml': `source: { version: «v1beta2|v1», kind: HelmRepository, fieldPath: spec.url }
targets:
  - select: { kind: ConfigMap }
    fieldPaths: [data.url]
`,
  'apps/dev/kustomization.yaml': `resources: [../base]
namespace: dev
configurations: [fields.yaml]
transformers: [labels.yaml]
vars:
  - name: URL
    objref: { apiVersion: ${SOURCE}, kind: HelmRepository, name: charts }
    fieldref: { fieldpath: spec.url }
`,
  'apps/dev/fields.yaml': `namespace:
  - { ${RELEASE}, path: spec/targetNamespace, create: true }
varReference:
  - { kind: ConfigMap, path: data/url }
`,
  'apps/dev/labels.yaml': `apiVersion: builtin
kind: LabelTransformer
metadata: { name: team }
labels: { team: shop }
fieldSpecs:
  - { ${RELEASE}, path: spec/values/podLabels, create: true }
`,
  'clusters/production.yaml': `apiVersion: kustomize.toolkit.fluxcd.io/«v1beta2|v1»
kind: Kustomization
metadata: { name: apps }
spec:
  interval: 10m
  prune: true
  path: ./apps/production
  sourceRef: { apiVersion: ${SOURCE}, kind: GitRepository, name: fleet }
  healthChecks:
    - { apiVersion: ${HELM}, kind: HelmRelease, name: web }
    - { apiVersion: apps/v1, kind: Deployment, name: web }
  patches:
    - target: { ${RELEASE}, name: web }
      patch: |
        apiVersion: ${HELM}
        kind: HelmRelease
        metadata: { name: any }
        spec: { maxHistory: 3 }
`,
}
