{{- if and .Values.serve.enabled .Values.serve.customPacks }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "crdshift.metadata" . | nindent 2 }}
data:
  {{- range $name, $pack := .Values.serve.customPacks }}
  {{ $name }}.{{ $pack.format | default "yaml" }}: {{ toJson $pack.source }}
  {{- end }}
{{- end }}
