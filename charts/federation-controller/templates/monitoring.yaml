apiVersion: v1
kind: Service
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # A replica that is not ready is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector:
    {{- include "selector" . | nindent 4 }}
  ports:
  - {name: admin, port: 8080, targetPort: admin}
{{- if (.Values.serviceMonitor).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: federation-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (include "labels" . | fromYaml) (.Values.serviceMonitor.labels | default dict) | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "selector" . | nindent 6 }}
  endpoints:
  - {port: admin, interval: {{ .Values.serviceMonitor.interval | default "30s" | quote }}}
{{- end }}
{{- if (.Values.prometheusRule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: federation-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (include "labels" . | fromYaml) (.Values.prometheusRule.labels | default dict) | toJson }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
