{{- if and .Values.serve.enabled .Values.serve.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "crdshift.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.serve.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "crdshift.selector" . | nindent 6 }}
{{- end }}
