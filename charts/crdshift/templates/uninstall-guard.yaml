{{- $converts := (include "crdshift.needs" . | fromYaml).converts }}
{{- if and .Values.serve.enabled .Values.serve.uninstallGuard $converts }}
{{- $name := include "crdshift.fullname" . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "crdshift.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      {{- include "crdshift.podMetadata" (dict "root" . "component" "uninstall-guard") | nindent 6 }}
    spec:
      {{- include "crdshift.pod" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      containers:
        - {{ include "crdshift.container" . | indent 10 | trim }}
          command:
            - node
            - --input-type=module
            - --eval
            - |
              {{- .Files.Get "files/uninstall-guard.mjs" | trim | nindent 14 }}
          args:
            {{- prepend $converts (printf "%s/%s" .Release.Namespace $name) | toYaml | nindent 12 }}
{{- end }}
