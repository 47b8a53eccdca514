{{- range $name, $spec := .Values.clusters }}
---
apiVersion: slateci.io/v1alpha2
kind: Cluster
metadata:
  name: {{ quote $name }}
  annotations:
    {{- include "keep" . | nindent 4 }}
spec: {{ $spec | default dict | toJson }}
{{- end }}
