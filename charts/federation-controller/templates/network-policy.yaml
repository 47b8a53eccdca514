{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: admin}]
    from: {{ .Values.networkPolicy.from | default (list (dict "namespaceSelector" dict)) | toJson }}
{{- end }}
