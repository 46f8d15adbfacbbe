# Upgrades the CRDs of example.com before the release that needs them. docs/guides/ci.md says how Helm, Argo CD and Flux run it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: crdshift-upgrade
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crdshift-upgrade
rules:
  # Name every CRD of the release. One that is new also needs `create`.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions, customresourcedefinitions/status]
    resourceNames: [widgets.example.com]
    verbs: [get, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [example.com]
    resources: [widgets, widgets/status]
    verbs: [get, list, watch, patch, update]
  # Add `list` and `patch` on every resource that a Widget owns, so that its ownerReferences can be repaired.
  # docs/reference/rbac.md has the other optional rules, among them those for Helm's release records.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crdshift-upgrade
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: crdshift-upgrade }
subjects:
  - { kind: ServiceAccount, name: crdshift-upgrade, namespace: default }
---
# The backup must outlive the pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: crdshift-backup
  namespace: default
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: crdshift-upgrade
  namespace: default
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  # A second attempt goes on from where the first one stopped.
  backoffLimit: 1
  template:
    spec:
      serviceAccountName: crdshift-upgrade
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: crdshift
          # Build the repository's Dockerfile, and push the image where your cluster can pull it.
          image: example.com/crdshift:0.1.0
          args: [upgrade, -f, /crds/crds.yaml, --yes, --backup-dir, /backup]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: crds, mountPath: /crds, readOnly: true }
            - { name: backup, mountPath: /backup }
      volumes:
        # kubectl create configmap new-crds --from-file=crds.yaml. For more than 1 MiB, give -f the release's URL.
        - { name: crds, configMap: { name: new-crds } }
        - { name: backup, persistentVolumeClaim: { claimName: crdshift-backup } }
