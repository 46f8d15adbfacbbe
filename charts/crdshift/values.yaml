image:
  # Required. Build the repository's Dockerfile, and push the image where your cluster can pull it.
  repository: ''
  # Default: the chart's appVersion.
  tag: ''
  # sha256:… It wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Default: the release's name, with "-crdshift" unless it contains that.
fullnameOverride: ''

# The long-running process: webhooks and the migration controller.
serve:
  enabled: true
  # Built-in packs, from files/built-in-packs.yaml.
  packs: []
  # Your own packs, each under the name that it declares. Helm cannot read a pack, so say what it touches.
  customPacks: {}
  #   widgets:
  #     source: …                       # or --set-file serve.customPacks.widgets.source=pack.yaml
  #     format: yaml                    # or ts, js
  #     converts: [widgets.example.com]
  #     validates: []
  #     mutates: []
  #     rules: []                       # more ClusterRole rules, such as for a conversion's lookups
  # CRDs to migrate beside those that the packs convert. Full names, since RBAC has no globs.
  migrate: []
  # Replace a CRD's conversion webhook that someone else registered.
  takeOver: false
  # How long after a storage switch an old write may still land.
  settle: 60s
  # The packs' gates, such as `Karpenter: true`. One that is left out follows the cluster.
  featureGates: {}
  # Environment variables, such as `CLOUD_PROVIDER: azure` for the kaito pack.
  env: {}
  extraArgs: []

  replicas: 2
  # The webhook's port, on both the pods and the Service. Default: 9443 on the Service, and 10250 on the pods, since
  # that is the one unprivileged port that the API server of a private GKE cluster can reach.
  port: null
  # /healthz, /readyz and /metrics, over plain HTTP.
  healthPort: 8081
  tls:
    # How long the certificates that crdshift makes for itself last.
    validity: 8760h
    # Instead, a Secret with tls.crt, tls.key and ca.crt, such as cert-manager's.
    existingSecret: ''
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  # Default: spread over nodes where possible.
  topologySpreadConstraints: []
  # Fail `helm uninstall` while a CRD still converts through this release.
  uninstallGuard: true

# One run of crdshift, as a hook.
job:
  enabled: false
  # The CRDs that it may migrate.
  crds: []
  # Default: `migrate`, and those CRDs.
  args: []
  # Let `check`, `status` and `upgrade` read admission rules, autoscalers and the API server's metrics.
  references: false
  # Where it may read and repair Helm's release records: [secrets], [configmaps] or both. RBAC cannot limit that to the
  # records, so `secrets` lets the Job read and change every Secret in the cluster.
  helmStorage: []
  # More ClusterRole rules, for what other arguments need.
  rules: []
  # Helm hooks. Argo CD reads pre-upgrade as PreSync, and post-upgrade as PostSync.
  hooks: [pre-upgrade]
  # Its account and RBAC come one step earlier.
  hookWeight: 0
  backoffLimit: 1
  ttlSecondsAfterFinished: 86400
  # For files that the arguments name, and for backups.
  volumes: []
  volumeMounts: []

# The rest applies to every pod.
resources:
  requests: { cpu: 100m, memory: 192Mi }
  limits: { memory: 512Mi }
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
podAnnotations: {}
podLabels: {}
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
