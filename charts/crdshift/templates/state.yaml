{{- /*
Objects that `serve` fills in. Shipping them empty means that it needs no `create`, that an upgrade leaves their
content alone, and that an uninstall removes them for good.
*/}}
{{- if .Values.serve.enabled }}
{{- $needs := include "crdshift.needs" . | fromYaml }}
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "crdshift.metadata" . | nindent 2 }}
{{- if and $needs.service (not .Values.serve.tls.existingSecret) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "crdshift.fullname" . }}-tls
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "crdshift.labels" . | nindent 4 }}
{{- end }}
{{- range $kind, $names := $needs.configurations }}
{{- range $names }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ . }}
  labels:
    {{- include "crdshift.labels" $ | nindent 4 }}
    # Tells `serve` that this is its own to fill in.
    crdshift.dev/managed-by: crdshift
{{- end }}
{{- end }}
{{- end }}
