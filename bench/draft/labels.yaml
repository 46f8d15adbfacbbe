# The real moves under `spec`, model-labelled from each project's conversion code, for each pair of neighbouring versions.
# A subtree that moves whole is one move. A field that leaves `spec` or goes to another kind is not listed.
karpenter:
  source: aws/karpenter-provider-aws v1.0.14
  tuned: true
  moves:
    nodepools v1beta1:
      - spec.disruption.expireAfter -> spec.template.spec.expireAfter
      - spec.template.spec.nodeClassRef.apiVersion -> spec.template.spec.nodeClassRef.group
    nodeclaims v1beta1:
      - spec.nodeClassRef.apiVersion -> spec.nodeClassRef.group
flux:
  source: fluxcd, from source-controller v0.36.1 to v1.8.0, and the other controllers' releases of the same times
  tuned: true
  moves:
    helmreleases v2beta1:
      - spec.chart.spec.valuesFile -> spec.chart.spec.valuesFiles
      - spec.postRenderers[].kustomize.patchesJson6902 -> spec.postRenderers[].kustomize.patches
      - spec.postRenderers[].kustomize.patchesStrategicMerge -> spec.postRenderers[].kustomize.patches
    kustomizations v1beta2:
      - spec.patchesJson6902 -> spec.patches
      - spec.patchesStrategicMerge -> spec.patches
    helmcharts v1beta2:
      - spec.valuesFile -> spec.valuesFiles
kueue:
  source: kubernetes-sigs/kueue ff69552e79ad, config/components/crd/bases
  tuned: true
  moves:
    clusterqueues v1beta1:
      - spec.cohort -> spec.cohortName
      - spec.admissionChecks -> spec.admissionChecksStrategy.admissionChecks
    multikueueclusters v1beta1:
      - spec.kubeConfig -> spec.clusterSource.kubeConfig
      - spec.clusterProfileRef -> spec.clusterSource.clusterProfileRef
    workloads v1beta1:
      - spec.priorityClassName -> spec.priorityClassRef.name
      - spec.priorityClassSource -> spec.priorityClassRef.group or spec.priorityClassRef.kind
opentelemetry:
  source: open-telemetry/opentelemetry-operator be8944414a87, config/crd/bases, OpenTelemetryCollector
  tuned: true
  moves:
    opentelemetrycollectors v1alpha1:
      - spec.minReplicas -> spec.autoscaler.minReplicas
      - spec.maxReplicas -> spec.autoscaler.maxReplicas
      - spec.updateStrategy -> spec.daemonSetUpdateStrategy
      - spec.observability.metrics.DisablePrometheusAnnotations -> spec.observability.metrics.disablePrometheusAnnotations
      - spec.targetAllocator.observability.metrics.DisablePrometheusAnnotations -> spec.targetAllocator.observability.metrics.disablePrometheusAnnotations
      - spec.targetAllocator.prometheusCR.podMonitorSelector -> spec.targetAllocator.prometheusCR.podMonitorSelector.matchLabels
      - spec.targetAllocator.prometheusCR.serviceMonitorSelector -> spec.targetAllocator.prometheusCR.serviceMonitorSelector.matchLabels
shipwright:
  source: shipwright-io/build 85aa66454677, deploy/crds, without ClusterBuildStrategy
  tuned: true
  moves:
    builds v1alpha1:
      - spec.source.url -> spec.source.git.url
      - spec.source.revision -> spec.source.git.revision
      - spec.source.bundleContainer -> spec.source.ociArtifact
      - spec.source.credentials.name -> spec.source.git.cloneSecret or spec.source.ociArtifact.pullSecret
      - spec.sources -> spec.source.local
      - spec.output.credentials.name -> spec.output.pushSecret
      - spec.trigger.secretRef.name -> spec.trigger.triggerSecret
    buildruns v1alpha1:
      - spec.buildRef.name -> spec.build.name
      - spec.buildSpec -> spec.build.spec
      - spec.serviceAccount.name -> spec.serviceAccount
      - spec.sources -> spec.source.local
      - spec.output.credentials.name -> spec.output.pushSecret
      - spec.buildSpec.source.url -> spec.build.spec.source.git.url
      - spec.buildSpec.source.revision -> spec.build.spec.source.git.revision
      - spec.buildSpec.source.bundleContainer -> spec.build.spec.source.ociArtifact
      - spec.buildSpec.source.credentials.name -> spec.build.spec.source.git.cloneSecret or spec.build.spec.source.ociArtifact.pullSecret
      - spec.buildSpec.sources -> spec.build.spec.source.local
      - spec.buildSpec.output.credentials.name -> spec.build.spec.output.pushSecret
      - spec.buildSpec.trigger.secretRef.name -> spec.build.spec.trigger.triggerSecret
    buildstrategies v1alpha1:
      - spec.buildSteps -> spec.steps
kruise-rollouts:
  source: openkruise/rollouts 9dd6279dff35, config/crd/bases
  tuned: true
  moves:
    rollouts v1alpha1:
      - spec.objectRef.workloadRef -> spec.workloadRef
      - spec.strategy.canary.steps[].weight -> spec.strategy.canary.steps[].traffic
    batchreleases v1alpha1:
      - spec.targetReference.workloadRef -> spec.workloadRef
external-secrets:
  source: external-secrets/external-secrets 99a99393636d, config/crds/bases, ExternalSecret and SecretStore
  tuned: true
  moves:
    externalsecrets v1alpha1:
      - spec.dataFrom[].key -> spec.dataFrom[].extract.key
      - spec.dataFrom[].property -> spec.dataFrom[].extract.property
      - spec.dataFrom[].version -> spec.dataFrom[].extract.version
  # The project's code drops these values, although their successors exist. They count neither way.
  unscored:
    externalsecrets v1alpha1:
      - spec.dataFrom[].conversionStrategy -> spec.dataFrom[].extract.conversionStrategy
    secretstores v1alpha1:
      - spec.provider.kubernetes.auth.serviceAccount.serviceAccount -> spec.provider.kubernetes.auth.serviceAccount
vm-operator:
  source: vmware-tanzu/vm-operator de75746a9505, config/crd/bases, VirtualMachine and its Class, Service and SetResourcePolicy
  tuned: true
  moves:
    virtualmachines v1alpha1:
      - spec.advancedOptions.changeBlockTracking -> spec.advanced.changeBlockTracking
      - spec.advancedOptions.defaultVolumeProvisioningOptions -> spec.advanced.defaultVolumeProvisioningMode
      - spec.networkInterfaces -> spec.network.interfaces
      - spec.networkInterfaces[].networkName -> spec.network.interfaces[].network.name
      - spec.networkInterfaces[].networkType -> spec.network.interfaces[].network.kind
      - spec.resourcePolicyName -> spec.reserved.resourcePolicyName
      - spec.vmMetadata -> spec.bootstrap
    virtualmachinesetresourcepolicies v1alpha1:
      - spec.clustermodules -> spec.clusterModuleGroups
      - spec.folder.name -> spec.folder
      - spec.resourcepool -> spec.resourcePool
