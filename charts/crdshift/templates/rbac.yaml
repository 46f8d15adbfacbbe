{{- define "crdshift.clusterRules" -}}
{{- $needs := include "crdshift.needs" . | fromYaml -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
{{- with $needs.converts }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: {{ toJson . }}
  verbs: [patch]
{{- end }}
{{- with $needs.migrates }}
{{ include "crdshift.migrationRules" . }}
{{- end }}
{{- range $kind, $names := $needs.configurations }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [{{ lower $kind }}s]
  resourceNames: {{ toJson $names }}
  verbs: [get, list, watch, patch]
{{- end }}
{{- with $needs.rules }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "crdshift.namespaceRules" -}}
{{- $needs := include "crdshift.needs" . | fromYaml -}}
{{- $name := include "crdshift.fullname" . -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ $name }}]
  verbs: [get, patch]
{{- if and $needs.service (not .Values.serve.tls.existingSecret) }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ $name }}-tls]
  verbs: [get, patch]
{{- end }}
{{- range concat ($needs.admits | default list) ($needs.converts | default list) | uniq }}
{{- $resource := splitn "." 2 . }}
# For the dry run that shows that a webhook's requests arrive.
- apiGroups: [{{ $resource._1 }}]
  resources: [{{ $resource._0 }}]
  verbs: [create]
{{- end }}
{{- end -}}

{{- define "crdshift.eventRules" -}}
# Events about a CRD, which has no namespace, belong in `default`.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end -}}

{{- if .Values.serve.enabled }}
{{- $name := include "crdshift.fullname" . }}
{{- $global := include "crdshift.globalName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "crdshift.metadata" . | nindent 2 }}
---
{{ include "crdshift.grant" (dict "root" . "account" $name "name" $global "rules" (include "crdshift.clusterRules" .)) }}
---
{{ include "crdshift.grant" (dict "root" . "account" $name "name" $name "namespace" .Release.Namespace "rules" (include "crdshift.namespaceRules" .)) }}
---
{{ include "crdshift.grant" (dict "root" . "account" $name "name" $global "namespace" "default" "rules" (include "crdshift.eventRules" .)) }}
{{- end }}
