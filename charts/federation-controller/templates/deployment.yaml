{{- $profile := include "profile" . | fromYaml }}
{{- $level := .Values.logLevel | default "info" }}
{{- $ca := .Values.apiServerCA | default "" }}
{{- $hasCAFile := not (has $ca (list "" "system")) }}
{{- $annotations := merge (dict) (.Values.podAnnotations | default dict) }}
{{- if $hasCAFile }}
{{- /* The file is read at the start, so a new one has to replace the pods. */}}
{{- $_ := set $annotations "checksum/api-server-ca" (sha256sum $ca) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metadata" . | nindent 2 }}
data:
  ca.crt: {{ toJson $ca }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metadata" . | nindent 2 }}
    k8s-app: federation-controller
  {{- include "lastWave" . | nindent 2 }}
spec:
  replicas: {{ include "replicas" . }}
  revisionHistoryLimit: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict "k8s-app" "federation-controller") (include "labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: federation-controller
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints | default $profile.spread }}
      topologySpreadConstraints: {{ toJson . }}
      {{- end }}
      containers:
      - name: controller
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy | default "IfNotPresent" }}
        args:
        - --listen=:8080
        - --controller-namespace={{ .Release.Namespace }}
        - --shards={{ .Values.shards | default 1 }}
        - --log-format={{ .Values.logFormat | default "json" }}
        {{- with .Values.apiServerUrl }}
        - {{ printf "--api-server-url=%s" . | quote }}
        {{- end }}
        {{- with $ca }}
        - --api-server-ca={{ ternary "/etc/federation-controller/ca.crt" . $hasCAFile }}
        {{- end }}
        {{- with .Values.siteName }}
        - {{ printf "--site-name=%s" . | quote }}
        {{- end }}
        {{- if (.Values.login).issuerUrl }}
        - {{ printf "--oidc-issuer-url=%s" .Values.login.issuerUrl | quote }}
        - {{ printf "--oidc-client-id=%s" .Values.login.clientId | quote }}
        {{- range .Values.login.scopes }}
        - {{ printf "--oidc-scope=%s" . | quote }}
        {{- end }}
        {{- end }}
        {{- if eq (toString (.Values.usage).enabled) "false" }}
        - --no-usage
        {{- end }}
        {{- range $resource, $label := (.Values.usage).modelLabels }}
        - {{ printf "--model-label=%s=%s" $resource $label | quote }}
        {{- end }}
        env:
        - name: RUST_LOG
          value: error,federation_controller={{ $level }}
        {{- with .Values.otlpEndpoint }}
        - name: OTEL_EXPORTER_OTLP_ENDPOINT
          value: {{ quote . }}
        {{- end }}
        {{- range .Values.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports:
        - {name: admin, containerPort: 8080}
        livenessProbe:
          httpGet: {path: /healthz, port: admin}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: admin}
          periodSeconds: 3
          timeoutSeconds: 3
        resources: {{ mergeOverwrite $profile.resources (.Values.resources | default dict) | toJson }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
      {{- if $hasCAFile }}
        volumeMounts:
        - {name: ca, mountPath: /etc/federation-controller, readOnly: true}
      volumes:
      - {name: ca, configMap: {name: federation-controller}}
      {{- end }}
{{- if and (eq (.Values.profile | default "standard") "high-availability") (gt (include "replicas" . | int) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "metadata" . | nindent 2 }}
  {{- include "lastWave" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "selector" . | nindent 6 }}
{{- end }}
