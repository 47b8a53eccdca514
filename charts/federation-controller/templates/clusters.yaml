{{- range $name, $spec := .Values.clusters }}
---
apiVersion: slateci.io/v1alpha2
kind: Cluster
metadata:
  name: {{ quote $name }}
  annotations:
    helm.sh/resource-policy: keep
spec: {{ $spec | default dict | toJson }}
{{- end }}
