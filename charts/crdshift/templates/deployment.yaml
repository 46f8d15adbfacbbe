{{- if .Values.serve.enabled }}
{{- $serve := .Values.serve }}
{{- $needs := include "crdshift.needs" . | fromYaml }}
{{- $name := include "crdshift.fullname" . }}
{{- $tlsSecret := and $needs.service $serve.tls.existingSecret }}
{{- if not (or $serve.packs $serve.customPacks $serve.migrate) }}
{{- fail "There is nothing to serve. Set serve.packs, serve.customPacks or serve.migrate, or serve.enabled=false." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "crdshift.metadata" . | nindent 2 }}
spec:
  replicas: {{ $serve.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "crdshift.selector" . | nindent 6 }}
  template:
    metadata:
      {{- /* Packs are read once, so a changed one needs new pods. */}}
      {{- $annotations := dict "checksum/packs" (toJson $serve.customPacks | sha256sum) }}
      {{- include "crdshift.podMetadata" (dict "root" . "component" "serve" "annotations" $annotations) | nindent 6 }}
    spec:
      {{- include "crdshift.pod" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      # The pause below, and then the 30 s that the API server gives a conversion.
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        {{- with $serve.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "crdshift.selector" . | nindent 14 }}
        {{- end }}
      containers:
        - {{ include "crdshift.container" . | indent 10 | trim }}
          args:
            - serve
            - --namespace={{ .Release.Namespace }}
            - --name={{ $name }}
            - --health-port={{ $serve.healthPort }}
            - --settle={{ $serve.settle }}
            {{- range $serve.packs }}
            - --pack={{ . }}
            {{- end }}
            {{- range $file, $pack := $serve.customPacks }}
            - --pack=/etc/crdshift/packs/{{ $file }}.{{ $pack.format | default "yaml" }}
            {{- end }}
            {{- range $needs.args }}
            - {{ . }}
            {{- end }}
            {{- range $gate, $on := $serve.featureGates }}
            - --feature-gates={{ $gate }}={{ $on }}
            {{- end }}
            {{- range $serve.migrate }}
            - --migrate={{ . }}
            {{- end }}
            {{- if $needs.service }}
            - --service={{ .Release.Namespace }}/{{ $name }}:{{ include "crdshift.servicePort" . }}
            {{- if not $serve.port }}
            - --listen=:{{ include "crdshift.podPort" . }}
            {{- end }}
            {{- if $tlsSecret }}
            - --cert-dir=/etc/crdshift/tls
            {{- else }}
            - --cert-validity={{ $serve.tls.validity }}
            {{- end }}
            {{- if $serve.takeOver }}
            - --take-over
            {{- end }}
            {{- end }}
            {{- range $serve.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $serve.env }}
          env:
            {{- range $variable, $value := . }}
            - { name: {{ quote $variable }}, value: {{ quote $value }} }
            {{- end }}
          {{- end }}
          ports:
            {{- if $needs.service }}
            - name: webhook
              containerPort: {{ include "crdshift.podPort" . }}
            {{- end }}
            - name: health
              containerPort: {{ $serve.healthPort }}
          startupProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if $needs.service }}
          lifecycle:
            # Requests keep arriving until the API server hears that this endpoint has gone.
            preStop:
              exec:
                command: [node, --eval, "setTimeout(() => {}, 10_000)"]
          {{- end }}
      {{- if or $serve.customPacks $tlsSecret }}
          volumeMounts:
            {{- if $serve.customPacks }}
            - { name: packs, mountPath: /etc/crdshift/packs, readOnly: true }
            {{- end }}
            {{- if $tlsSecret }}
            - { name: tls, mountPath: /etc/crdshift/tls, readOnly: true }
            {{- end }}
      volumes:
        {{- if $serve.customPacks }}
        - name: packs
          configMap:
            name: {{ $name }}
        {{- end }}
        {{- if $tlsSecret }}
        - name: tls
          secret:
            secretName: {{ quote $tlsSecret }}
        {{- end }}
      {{- end }}
{{- end }}
