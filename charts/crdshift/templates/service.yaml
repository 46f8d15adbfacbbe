{{- if .Values.serve.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "crdshift.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "crdshift.selector" . | nindent 4 }}
  ports:
    {{- if (include "crdshift.needs" . | fromYaml).service }}
    - name: https-webhook
      port: {{ include "crdshift.servicePort" . }}
      targetPort: webhook
    {{- end }}
    - name: http-metrics
      port: {{ .Values.serve.healthPort }}
      targetPort: health
{{- end }}
