{{- define "crdshift.jobRules" -}}
{{- with .crds }}
{{ include "crdshift.migrationRules" . }}
{{- end }}
{{- if .references }}
- apiGroups: [admissionregistration.k8s.io]
  resources:
    - validatingwebhookconfigurations
    - mutatingwebhookconfigurations
    - validatingadmissionpolicies
    - validatingadmissionpolicybindings
    - mutatingadmissionpolicies
    - mutatingadmissionpolicybindings
  verbs: [list]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list]
- nonResourceURLs: [/metrics]
  verbs: [get]
{{- end }}
{{- with .helmStorage }}
- apiGroups: [""]
  resources: {{ toJson . }}
  verbs: [get, list, patch]
{{- end }}
{{- with .rules }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- if .Values.job.enabled }}
{{- $job := .Values.job }}
{{- if not (or $job.crds (and $job.args $job.rules)) }}
{{- fail "The Job has nothing to do. Set job.crds, or job.args and job.rules." }}
{{- end }}
{{- $name := printf "%s-job" (include "crdshift.fullname" .) }}
{{- /* A pre- hook runs before the release's own objects are applied, so its account and RBAC are hooks too. */}}
{{- $earlier := dict
  "helm.sh/hook" (join "," $job.hooks)
  "helm.sh/hook-weight" (sub $job.hookWeight 1 | toString)
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "crdshift.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $earlier | nindent 4 }}
---
{{ include "crdshift.grant" (dict "root" . "account" $name "name" (printf "%s:job" (include "crdshift.globalName" .)) "annotations" $earlier "rules" (include "crdshift.jobRules" $job)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "crdshift.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: {{ join "," $job.hooks }}
    helm.sh/hook-weight: {{ int $job.hookWeight | quote }}
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: {{ int $job.backoffLimit }}
  ttlSecondsAfterFinished: {{ int $job.ttlSecondsAfterFinished }}
  template:
    metadata:
      {{- include "crdshift.podMetadata" (dict "root" . "component" "job") | nindent 6 }}
    spec:
      {{- $pod := include "crdshift.pod" . | fromYaml }}
      {{- /* The image's user could not write to a new volume, which belongs to root. OpenShift refuses a fixed group, so there is none without a volume. */}}
      {{- if $job.volumes }}
      {{- $pod = mergeOverwrite (dict "securityContext" (dict "fsGroup" 65532)) $pod }}
      {{- end }}
      {{- toYaml $pod | nindent 6 }}
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      containers:
        - {{ include "crdshift.container" . | indent 10 | trim }}
          args:
            {{- $job.args | default (prepend $job.crds "migrate") | toYaml | nindent 12 }}
          {{- with $job.volumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $job.volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
