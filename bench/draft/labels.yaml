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
authorino:
  source: Kuadrant/authorino a376cb6902af, install/crd
  tuned: true
  moves:
    authconfigs v1beta1:
      - spec.identity -> spec.authentication
      - spec.identity[].oidc -> spec.authentication[].jwt
      - spec.identity[].oidc.endpoint -> spec.authentication[].jwt.issuerUrl
      - spec.identity[].oauth2 -> spec.authentication[].oauth2Introspection
      - spec.identity[].oauth2.tokenIntrospectionUrl -> spec.authentication[].oauth2Introspection.endpoint
      - spec.identity[].kubernetes -> spec.authentication[].kubernetesTokenReview
      - spec.identity[].mtls -> spec.authentication[].x509
      - spec.identity[].plain.authJSON -> spec.authentication[].plain.selector
      - spec.identity[].extendedProperties -> spec.authentication[].defaults or spec.authentication[].overrides
      - spec.identity[].cache.key.valueFrom.authJSON -> spec.authentication[].cache.key.selector
      - spec.identity[].credentials.keySelector -> spec.authentication[].credentials.authorizationHeader.prefix or spec.authentication[].credentials.cookie.name or spec.authentication[].credentials.customHeader.name or spec.authentication[].credentials.queryString.name
      - spec.authorization[].authzed -> spec.authorization[].spicedb
      - spec.authorization[].json.rules -> spec.authorization[].patternMatching.patterns
      - spec.authorization[].kubernetes -> spec.authorization[].kubernetesSubjectAccessReview
      - spec.authorization[].opa.externalRegistry -> spec.authorization[].opa.externalPolicy
      - spec.authorization[].opa.externalRegistry.endpoint -> spec.authorization[].opa.externalPolicy.url
      - spec.authorization[].opa.inlineRego -> spec.authorization[].opa.rego
      - spec.authorization[].opa.externalRegistry.credentials.keySelector -> spec.authorization[].opa.externalPolicy.credentials.authorizationHeader.prefix or spec.authorization[].opa.externalPolicy.credentials.cookie.name or spec.authorization[].opa.externalPolicy.credentials.customHeader.name or spec.authorization[].opa.externalPolicy.credentials.queryString.name
      - spec.authorization[].cache.key.valueFrom.authJSON -> spec.authorization[].cache.key.selector
      - spec.authorization[].authzed.permission.valueFrom.authJSON -> spec.authorization[].spicedb.permission.selector
      - spec.authorization[].authzed.resource.kind.valueFrom.authJSON -> spec.authorization[].spicedb.resource.kind.selector
      - spec.authorization[].authzed.resource.name.valueFrom.authJSON -> spec.authorization[].spicedb.resource.name.selector
      - spec.authorization[].authzed.subject.kind.valueFrom.authJSON -> spec.authorization[].spicedb.subject.kind.selector
      - spec.authorization[].authzed.subject.name.valueFrom.authJSON -> spec.authorization[].spicedb.subject.name.selector
      - spec.authorization[].kubernetes.user.valueFrom.authJSON -> spec.authorization[].kubernetesSubjectAccessReview.user.selector
      - spec.authorization[].kubernetes.resourceAttributes.group.valueFrom.authJSON -> spec.authorization[].kubernetesSubjectAccessReview.resourceAttributes.group.selector
      - spec.authorization[].kubernetes.resourceAttributes.name.valueFrom.authJSON -> spec.authorization[].kubernetesSubjectAccessReview.resourceAttributes.name.selector
      - spec.authorization[].kubernetes.resourceAttributes.namespace.valueFrom.authJSON -> spec.authorization[].kubernetesSubjectAccessReview.resourceAttributes.namespace.selector
      - spec.authorization[].kubernetes.resourceAttributes.resource.valueFrom.authJSON -> spec.authorization[].kubernetesSubjectAccessReview.resourceAttributes.resource.selector
      - spec.authorization[].kubernetes.resourceAttributes.subresource.valueFrom.authJSON -> spec.authorization[].kubernetesSubjectAccessReview.resourceAttributes.subresource.selector
      - spec.authorization[].kubernetes.resourceAttributes.verb.valueFrom.authJSON -> spec.authorization[].kubernetesSubjectAccessReview.resourceAttributes.verb.selector
      - spec.metadata[].cache.key.valueFrom.authJSON -> spec.metadata[].cache.key.selector
      - spec.metadata[].http.endpoint -> spec.metadata[].http.url
      - spec.metadata[].http.credentials.keySelector -> spec.metadata[].http.credentials.authorizationHeader.prefix or spec.metadata[].http.credentials.cookie.name or spec.metadata[].http.credentials.customHeader.name or spec.metadata[].http.credentials.queryString.name
      - spec.metadata[].http.body.valueFrom.authJSON -> spec.metadata[].http.body.selector
      - spec.metadata[].http.bodyParameters[].valueFrom.authJSON -> spec.metadata[].http.bodyParameters[].selector
      - spec.metadata[].http.headers[].valueFrom.authJSON -> spec.metadata[].http.headers[].selector
      - spec.callbacks[].http.endpoint -> spec.callbacks[].http.url
      - spec.callbacks[].http.credentials.keySelector -> spec.callbacks[].http.credentials.authorizationHeader.prefix or spec.callbacks[].http.credentials.cookie.name or spec.callbacks[].http.credentials.customHeader.name or spec.callbacks[].http.credentials.queryString.name
      - spec.callbacks[].http.body.valueFrom.authJSON -> spec.callbacks[].http.body.selector
      - spec.callbacks[].http.bodyParameters[].valueFrom.authJSON -> spec.callbacks[].http.bodyParameters[].selector
      - spec.callbacks[].http.headers[].valueFrom.authJSON -> spec.callbacks[].http.headers[].selector
      - spec.denyWith.unauthenticated -> spec.response.unauthenticated
      - spec.denyWith.unauthenticated.body.valueFrom.authJSON -> spec.response.unauthenticated.body.selector
      - spec.denyWith.unauthenticated.headers[].valueFrom.authJSON -> spec.response.unauthenticated.headers[].selector
      - spec.denyWith.unauthenticated.message.valueFrom.authJSON -> spec.response.unauthenticated.message.selector
      - spec.denyWith.unauthorized -> spec.response.unauthorized
      - spec.denyWith.unauthorized.body.valueFrom.authJSON -> spec.response.unauthorized.body.selector
      - spec.denyWith.unauthorized.headers[].valueFrom.authJSON -> spec.response.unauthorized.headers[].selector
      - spec.denyWith.unauthorized.message.valueFrom.authJSON -> spec.response.unauthorized.message.selector
      - spec.response -> spec.response.success.headers or spec.response.success.dynamicMetadata
kyma-telemetry:
  source: kyma-project/telemetry-manager 67492f6f5b6a, helm/charts/default/templates, without the lines that Helm fills in
  tuned: true
  moves:
    logpipelines v1alpha1:
      - spec.input.application -> spec.input.runtime
      - spec.input.otlp.disabled -> spec.input.otlp.enabled
      - spec.output.http.tls.disabled -> spec.output.http.tls.insecure
      - spec.output.http.tls.skipCertificateValidation -> spec.output.http.tls.insecureSkipVerify
    metricpipelines v1alpha1:
      - spec.input.otlp.disabled -> spec.input.otlp.enabled
dynatrace:
  source: Dynatrace/dynatrace-operator 4b7115687ebb, config/crd/bases, DynaKube
  tuned: true
  moves:
    dynakubes v1beta1:
      - spec.namespaceSelector -> spec.metadataEnrichment.namespaceSelector or spec.oneAgent.cloudNativeFullStack.namespaceSelector or spec.oneAgent.applicationMonitoring.namespaceSelector
emissary:
  source: emissary-ingress/emissary 6e2ca35c11d1, manifests/emissary/emissary-crds.yaml.in
  tuned: true
  moves:
    authservices v2:
      - spec.v3StatsName -> spec.stats_name
      - spec.v3CircuitBreakers -> spec.circuit_breakers
    hosts v2:
      - spec.selector -> spec.mappingSelector
      - spec.tls.v3CRLSecret -> spec.tls.crl_secret
    logservices v2:
      - spec.v3StatsName -> spec.stats_name
      - spec.v3ProtocolVersion -> spec.protocol_version
    mappings v2:
      - spec.host -> spec.hostname
      - spec.v3StatsName -> spec.stats_name
      - spec.v3health_checks -> spec.health_checks
    ratelimitservices v2:
      - spec.v3StatsName -> spec.stats_name
      - spec.v3GRPC -> spec.grpc
    tcpmappings v2:
      - spec.v3StatsName -> spec.stats_name
    tlscontexts v2:
      - spec.v3CRLSecret -> spec.crl_secret
    tracingservices v2:
      - spec.v3StatsName -> spec.stats_name
      - spec.v3CustomTags -> spec.custom_tags
      - spec.config.v3PropagationModes -> spec.config.propagation_modes
kruise:
  source: openkruise/kruise 07169cfac7b9, config/crd/bases
  tuned: false
  moves:
    clonesets v1alpha1:
      - spec.scaleStrategy.disablePVCReuse -> spec.scaleStrategy.enablePVCReuse
      - spec.updateStrategy.inPlaceUpdateStrategy -> spec.updateStrategy.rollingUpdate.inPlaceUpdateStrategy
      - spec.updateStrategy.maxSurge -> spec.updateStrategy.rollingUpdate.maxSurge
      - spec.updateStrategy.maxUnavailable -> spec.updateStrategy.rollingUpdate.maxUnavailable
      - spec.updateStrategy.partition -> spec.updateStrategy.rollingUpdate.partition
      - spec.updateStrategy.paused -> spec.updateStrategy.rollingUpdate.paused
      - spec.updateStrategy.priorityStrategy -> spec.updateStrategy.rollingUpdate.priorityStrategy
      - spec.updateStrategy.scatterStrategy -> spec.updateStrategy.rollingUpdate.scatterStrategy
    persistentpodstates v1alpha1:
      - spec.preferredPersistentTopology[].preference.nodeTopologyKeys -> spec.preferredPersistentTopology[].preference.keys
      - spec.requiredPersistentTopology.nodeTopologyKeys -> spec.requiredPersistentTopology.keys
    resourcedistributions v1alpha1:
      - spec.targets.namespaceLabelSelector -> spec.targets.namespaceSelector
    sidecarsets v1alpha1:
      - spec.namespace -> spec.namespaceSelector.matchLabels
    workloadspreads v1alpha1:
      - spec.subsets[].preferredNodeSelectorTerms -> spec.subsets[].preferredNodeSelector
      - spec.subsets[].requiredNodeSelectorTerm -> spec.subsets[].requiredNodeSelector
argocd-operator:
  source: argoproj-labs/argocd-operator cf5d1c0236bf, config/crd/bases, ArgoCD
  tuned: false
  moves:
    argocds v1alpha1:
      - spec.dex -> spec.sso.dex
      - spec.sso.image -> spec.sso.keycloak.image
      - spec.sso.resources -> spec.sso.keycloak.resources
      - spec.sso.verifyTLS -> spec.sso.keycloak.verifyTLS
      - spec.sso.version -> spec.sso.keycloak.version
netobserv:
  source: netobserv/network-observability-operator 5c7af2081431, config/crd/bases, FlowCollector
  tuned: false
  moves:
    flowcollectors v1beta1:
      - spec.agent.ebpf.debug -> spec.agent.ebpf.advanced
      - spec.consolePlugin.port -> spec.consolePlugin.advanced.port
      - spec.consolePlugin.register -> spec.consolePlugin.advanced.register
      - spec.loki.authToken -> spec.loki.manual.authToken
      - spec.loki.querierUrl -> spec.loki.manual.querierUrl
      - spec.loki.statusTls -> spec.loki.manual.statusTls
      - spec.loki.statusUrl -> spec.loki.manual.statusUrl
      - spec.loki.tenantID -> spec.loki.manual.tenantID
      - spec.loki.tls -> spec.loki.manual.tls
      - spec.loki.url -> spec.loki.manual.ingesterUrl
      - spec.loki.timeout -> spec.loki.writeTimeout
      - spec.loki.batchWait -> spec.loki.writeBatchWait
      - spec.loki.batchSize -> spec.loki.writeBatchSize
      - spec.loki.minBackoff -> spec.loki.advanced.writeMinBackoff
      - spec.loki.maxBackoff -> spec.loki.advanced.writeMaxBackoff
      - spec.loki.maxRetries -> spec.loki.advanced.writeMaxRetries
      - spec.loki.staticLabels -> spec.loki.advanced.staticLabels
      - spec.processor.conversationEndTimeout -> spec.processor.advanced.conversationEndTimeout
      - spec.processor.conversationHeartbeatInterval -> spec.processor.advanced.conversationHeartbeatInterval
      - spec.processor.conversationTerminatingTimeout -> spec.processor.advanced.conversationTerminatingTimeout
      - spec.processor.dropUnusedFields -> spec.processor.advanced.dropUnusedFields
      - spec.processor.enableKubeProbes -> spec.processor.advanced.enableKubeProbes
      - spec.processor.healthPort -> spec.processor.advanced.healthPort
      - spec.processor.port -> spec.processor.advanced.port
      - spec.processor.profilePort -> spec.processor.advanced.profilePort
      - spec.processor.debug.env -> spec.processor.advanced.env
      - spec.processor.metrics.ignoreTags -> spec.processor.metrics.includeList
