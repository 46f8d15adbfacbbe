# yaml-language-server: $schema=../schemas/pack.schema.json
# Every Flux kind, from each of its beta versions to its current one. docs/packs/flux.md explains the choices.
apiVersion: crdshift.dev/v1
kind: Pack
metadata: { name: flux }

groups:
  # kustomize applies patchesStrategicMerge first, then patches, then patchesJson6902.
  patches:
    - wrapItems: { path: patchesStrategicMerge, key: patch }
    - each: { path: patchesStrategicMerge, steps: [use: { group: patch-as-text }] }
    - each: { path: patchesJson6902, steps: [use: { group: patch-as-text }] }
    - merge: { from: patchesStrategicMerge, to: patches, mode: prepend }
    - merge: { from: patchesJson6902, to: patches, mode: append }
  patch-as-text:
    - serialize: { path: patch, format: yaml }

  # The controller read valuesFile before valuesFiles, and passed over an empty one.
  values-file:
    - dropEmpty: { path: valuesFile, strings: true }
    - merge: { from: valuesFile, to: valuesFiles, mode: prepend }

  artifact-v1beta2:
    - add: { paths: [digest, metadata, size] }

  helm-release-v2:
    - use: { group: values-file, path: spec.chart.spec }
    - each: { path: spec.postRenderers, steps: [use: { group: patches, path: kustomize }] }
    - dropEmpty: { path: spec.serviceAccountName, strings: true }
    - remove: { path: status.lastAppliedRevision }
    - add:
        paths:
          - spec.chart.spec.ignoreMissingValuesFiles
          - spec.chartRef
          - spec.commonMetadata
          - spec.driftDetection
          - spec.healthCheckExprs
          - spec.install.disableSchemaValidation
          - spec.install.disableTakeOwnership
          - spec.install.serverSideApply
          - spec.install.strategy
          - spec.kubeConfig.configMapRef
          - spec.rollback.serverSideApply
          - spec.test.filters
          - spec.upgrade.disableSchemaValidation
          - spec.upgrade.disableTakeOwnership
          - spec.upgrade.serverSideApply
          - spec.upgrade.strategy
          - spec.waitStrategy
          - status.history
          - status.inventory
          - status.lastAttemptedConfigDigest
          - status.lastAttemptedGeneration
          - status.lastAttemptedReleaseAction
          - status.lastAttemptedReleaseActionDuration
          - status.lastAttemptedRevisionDigest
          - status.lastHandledForceAt
          - status.lastHandledResetAt
          - status.observedCommonMetadataDigest
          - status.observedPostRenderersDigest
          - status.storageNamespace
    - each: { path: spec.dependsOn, steps: [add: { path: readyExpr }] }

  image-policy-v1:
    - remove: { path: status.latestImage }
    - add: { paths: [spec.digestReflectionPolicy, spec.interval, spec.suspend] }
    - add: { paths: [status.lastHandledReconcileAt, status.latestRef, status.observedPreviousRef] }

  image-repository-v1:
    - add: { paths: [spec.insecure, spec.provider, spec.proxySecretRef] }
    - add: { paths: [status.lastScanResult.latestTags, status.lastScanResult.revision, status.observedExclusionList] }

  image-update-automation-v1:
    - add: { paths: [spec.git.commit.messageTemplateValues, spec.git.commit.signingKey.type, spec.policySelector] }
    - add: { paths: [status.observedPolicies, status.observedSourceRevision] }

conversions:
  - group: kustomize.toolkit.fluxcd.io
    kind: Kustomization
    hops:
      - from: v1beta1
        to: v1beta2
        steps:
          - remove: { path: status.snapshot }
          - add: { paths: [spec.components, spec.kubeConfig.secretRef.key, spec.wait, status.inventory] }
          - each: { path: spec.postBuild.substituteFrom, steps: [add: { path: optional }] }
      - from: v1beta2
        to: v1
        steps:
          # patchesJson6902 ran after targetNamespace was set, and patches run before. A target that named that
          # namespace matched in every namespace, and would now match nothing.
          - cel:
              path: spec
              lossy: true
              forward:
                patchesJson6902: >-
                  self.patchesJson6902 == null ? null : self.patchesJson6902.map(item, item.transformMap(field, value,
                    field == 'target' && has(self.targetNamespace)
                      ? value.transformMap(key, text, key != 'namespace' || text != self.targetNamespace, text)
                      : value))
              backward:
                patchesJson6902: self.patchesJson6902
          - use: { group: patches, path: spec }
          - remove: { path: spec.validation }
          - add:
              paths:
                - spec.commonMetadata
                - spec.decryption.serviceAccountName
                - spec.deletionPolicy
                - spec.healthCheckExprs
                - spec.ignoreMissingComponents
                - spec.kubeConfig.configMapRef
                - spec.namePrefix
                - spec.nameSuffix
                - status.history
                - status.lastAppliedOriginRevision
          - each: { path: spec.dependsOn, steps: [add: { path: readyExpr }] }
    stricter:
      - { path: spec.interval, rule: pattern, reason: v1beta1 accepts any text as a duration }
      - { path: spec.retryInterval, rule: pattern, reason: v1beta1 accepts any text as a duration }
      - { path: spec.timeout, rule: pattern, reason: v1beta1 accepts any text as a duration }
      - { path: spec.kubeConfig.secretRef, rule: required, reason: Only v1beta2 requires it }
      - path: spec.kubeConfig
        rule: 'has(self.configMapRef) || has(self.secretRef)'
        reason: v1beta1 allows an empty kubeConfig
      - { path: 'spec.patches[*].patch', rule: required, reason: Only v1 requires it }
      - { path: spec.sourceRef.kind, rule: enum, reason: Later versions know more values }
    examples:
      - name: the three kinds of patch keep their order
        input:
          apiVersion: kustomize.toolkit.fluxcd.io/v1beta2
          spec:
            patchesJson6902: [{ target: { name: web }, patch: [{ op: remove, path: /spec/paused }] }]
            patches: [{ patch: second }]
            patchesStrategicMerge: [{ kind: Deployment }]
        output:
          apiVersion: kustomize.toolkit.fluxcd.io/v1
          spec:
            patches:
              - patch: "kind: Deployment\n"
              - patch: second
              - { target: { name: web }, patch: "- op: remove\n  path: /spec/paused\n" }

  - group: helm.toolkit.fluxcd.io
    kind: HelmRelease
    hops:
      - { from: v2beta1, to: v2, steps: [use: { group: helm-release-v2 }] }
      - { from: v2beta2, to: v2, steps: [use: { group: helm-release-v2 }] }
    stricter:
      - { path: spec.chart, rule: required, reason: v2 has chartRef as another way }
      - { path: spec.chart.spec.chart, rule: minLength, reason: v2 refuses an empty name }
      - { path: spec.chart.spec.sourceRef.kind, rule: required, reason: Only v2 requires it }
      - { path: spec.chart.spec.verify.provider, rule: enum, reason: Later versions know more values }
      - { path: spec.kubeConfig.secretRef, rule: required, reason: v2 has configMapRef as another way }
    examples:
      - name: valuesFile comes first
        input:
          apiVersion: helm.toolkit.fluxcd.io/v2beta1
          spec: { chart: { spec: { valuesFile: base.yaml, valuesFiles: [prod.yaml] } } }
        output:
          apiVersion: helm.toolkit.fluxcd.io/v2
          spec: { chart: { spec: { valuesFiles: [base.yaml, prod.yaml] } } }

  - group: source.toolkit.fluxcd.io
    kind: Bucket
    hops:
      - from: v1beta1
        to: v1beta2
        steps:
          - use: { group: artifact-v1beta2, path: status.artifact }
          - add: { path: status.observedIgnore }
      - from: v1beta2
        to: v1
        steps:
          - remove: { paths: [spec.accessFrom, status.artifact.checksum] }
          - add: { paths: [spec.certSecretRef, spec.prefix, spec.proxySecretRef, spec.serviceAccountName, spec.sts] }
    stricter:
      - { path: spec.interval, rule: pattern, reason: v1beta1 accepts any text as a duration }
      - { path: spec.timeout, rule: pattern, reason: v1beta1 accepts any text as a duration }
      - { path: spec.provider, rule: enum, reason: Later versions know more values }
      - { path: status.artifact.digest, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.lastUpdateTime, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.revision, rule: required, reason: Only v1 requires it }

  - group: source.toolkit.fluxcd.io
    kind: GitRepository
    hops:
      - from: v1beta1
        to: v1beta2
        steps:
          - use: { group: artifact-v1beta2, path: status.artifact }
          - each: { path: status.includedArtifacts, steps: [use: { group: artifact-v1beta2 }] }
          - add: { paths: [spec.ref.name, status.contentConfigChecksum] }
          - add: { paths: [status.observedIgnore, status.observedInclude, status.observedRecurseSubmodules] }
      - from: v1beta2
        to: v1
        steps:
          - remove: { path: spec.gitImplementation, default: go-git }
          - remove: { paths: [spec.accessFrom, status.artifact.checksum, status.contentConfigChecksum, status.url] }
          - each: { path: status.includedArtifacts, steps: [remove: { path: checksum }] }
          - add: { paths: [spec.provider, spec.proxySecretRef, spec.serviceAccountName, spec.sparseCheckout] }
          - add: { paths: [status.observedSparseCheckout, status.sourceVerificationMode] }
    stricter:
      - { path: spec.interval, rule: pattern, reason: v1beta1 accepts any text as a duration }
      - { path: spec.timeout, rule: pattern, reason: v1beta1 accepts any text as a duration }
      - { path: spec.verify.mode, rule: enum, reason: Later versions know more values }
      - { path: spec.verify.secretRef, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.digest, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.lastUpdateTime, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.revision, rule: required, reason: Only v1 requires it }
      - { path: 'status.includedArtifacts[*].digest', rule: required, reason: Only v1 requires it }
      - { path: 'status.includedArtifacts[*].lastUpdateTime', rule: required, reason: Only v1 requires it }
      - { path: 'status.includedArtifacts[*].revision', rule: required, reason: Only v1 requires it }

  - group: source.toolkit.fluxcd.io
    kind: HelmChart
    hops:
      - from: v1beta1
        to: v1beta2
        steps:
          - use: { group: artifact-v1beta2, path: status.artifact }
          - add: { paths: [spec.verify, status.observedChartName, status.observedSourceArtifactRevision] }
      - from: v1beta2
        to: v1
        steps:
          - use: { group: values-file, path: spec }
          - remove: { paths: [spec.accessFrom, status.artifact.checksum] }
          - add: { paths: [spec.ignoreMissingValuesFiles, spec.verify.matchOIDCIdentity, status.observedValuesFiles] }
    stricter:
      - { path: spec.interval, rule: pattern, reason: v1beta1 accepts any text as a duration }
      - path: spec
        rule: "!has(self.verify) || self.sourceRef.kind == 'HelmRepository'"
        reason: v1 verifies only charts from a HelmRepository
      - { path: spec.verify.provider, rule: enum, reason: Later versions know more values }
      - { path: status.artifact.digest, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.lastUpdateTime, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.revision, rule: required, reason: Only v1 requires it }

  - group: source.toolkit.fluxcd.io
    kind: HelmRepository
    hops:
      - from: v1beta1
        to: v1beta2
        steps:
          - use: { group: artifact-v1beta2, path: status.artifact }
          - add: { paths: [spec.provider, spec.type] }
      - from: v1beta2
        to: v1
        steps:
          - remove: { path: status.artifact.checksum }
          - add: { paths: [spec.certSecretRef, spec.insecure] }
    stricter:
      - { path: spec.interval, rule: pattern, reason: v1beta1 accepts any text as a duration }
      - { path: spec.timeout, rule: pattern, reason: v1beta1 accepts any text as a duration }
      - { path: spec.interval, rule: required, reason: v1 does not require it }
      - { path: spec.url, rule: pattern, reason: v1 wants a scheme that it knows }
      - { path: status.artifact.digest, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.lastUpdateTime, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.revision, rule: required, reason: Only v1 requires it }

  - group: source.toolkit.fluxcd.io
    kind: OCIRepository
    hops:
      - from: v1beta2
        to: v1
        steps:
          - remove: { paths: [status.artifact.checksum, status.contentConfigChecksum] }
          - add: { paths: [spec.proxySecretRef, spec.ref.semverFilter, spec.verify.matchOIDCIdentity] }
    stricter:
      - { path: spec.verify.provider, rule: enum, reason: Later versions know more values }
      - { path: status.artifact.digest, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.lastUpdateTime, rule: required, reason: Only v1 requires it }
      - { path: status.artifact.revision, rule: required, reason: Only v1 requires it }

  - group: notification.toolkit.fluxcd.io
    kind: Alert
    hops:
      - { from: v1beta1, to: v1beta2, steps: [add: { path: status.lastHandledReconcileAt }] }
      - from: v1beta2
        to: v1beta3
        steps:
          - remove: { path: status }
          - add: { paths: [spec.eventMetadata, spec.inclusionList] }
    intended:
      - { code: subresource-changed, reason: 'from v1beta3 on, Flux does not reconcile an Alert' }
      - { code: loss, path: status, reason: 'from v1beta3 on, an Alert has no status' }
    stricter:
      - { path: 'spec.eventSources[*].kind', rule: required, reason: Only v1beta3 requires it }
      - { path: 'spec.eventSources[*].kind', rule: enum, reason: Later versions know more values }

  - group: notification.toolkit.fluxcd.io
    kind: Provider
    hops:
      - { from: v1beta1, to: v1beta2, steps: [add: { paths: [spec.interval, status.lastHandledReconcileAt] }] }
      - from: v1beta2
        to: v1beta3
        steps:
          - remove: { path: status }
          - add: { paths: [spec.commitStatusExpr, spec.proxySecretRef, spec.serviceAccountName] }
    intended:
      - { code: subresource-changed, reason: 'from v1beta3 on, Flux does not reconcile a Provider' }
      - { code: loss, path: status, reason: 'from v1beta3 on, a Provider has no status' }
    stricter:
      - { path: spec.type, rule: enum, reason: Later versions know more values }
      - { path: spec.address, rule: pattern, reason: Each version has its own rule for an address }
      - { path: spec.proxy, rule: pattern, reason: v1beta1 allows line breaks }

  - group: notification.toolkit.fluxcd.io
    kind: Receiver
    hops:
      - from: v1beta1
        to: v1beta2
        steps:
          - add: { paths: [spec.interval, status.lastHandledReconcileAt, status.webhookPath] }
      - from: v1beta2
        to: v1
        steps:
          - remove: { path: status.url }
          - add: { paths: [spec.oidcProviders, spec.resourceFilter] }
          - each: { path: spec.resources, steps: [add: { path: filter }] }
    stricter:
      - { path: 'spec.resources[*].kind', rule: required, reason: Only v1 requires it }
      - { path: 'spec.resources[*].kind', rule: enum, reason: Later versions know more values }
      - { path: spec.type, rule: enum, reason: Later versions know more values }
      - { path: spec, rule: "self.type == 'generic-oidc' || has(self.secretRef)", reason: Only v1 requires a secretRef }

  - group: image.toolkit.fluxcd.io
    kind: ImagePolicy
    hops:
      - { from: v1beta1, to: v1, steps: [use: { group: image-policy-v1 }] }
      - { from: v1beta2, to: v1, steps: [use: { group: image-policy-v1 }] }

  - group: image.toolkit.fluxcd.io
    kind: ImageRepository
    hops:
      - { from: v1beta1, to: v1, steps: [use: { group: image-repository-v1 }] }
      - { from: v1beta2, to: v1, steps: [use: { group: image-repository-v1 }] }
    stricter:
      - { path: spec.image, rule: required, reason: Only v1 requires it }
      - { path: spec.interval, rule: required, reason: Only v1 requires it }

  - group: image.toolkit.fluxcd.io
    kind: ImageUpdateAutomation
    hops:
      - { from: v1beta1, to: v1, steps: [use: { group: image-update-automation-v1 }] }
      - { from: v1beta2, to: v1, steps: [use: { group: image-update-automation-v1 }] }
    stricter:
      - { path: spec.git.commit.signingKey.secretRef, rule: required, reason: Only v1 requires it }
