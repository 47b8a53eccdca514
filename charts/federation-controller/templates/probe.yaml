{{- /*
A namespace's pod security label beats the API server's default, which the server tells nobody. So the controller tries
a pod, as a dry run, in this namespace that enforces no level of its own. `check` has workloads judged by its warning level.
It outlives the release, or a second install would find it half deleted.
*/}}
apiVersion: v1
kind: Namespace
metadata:
  name: federation-controller-probe
  annotations:
    {{- include "keep" . | nindent 4 }}
  labels: {{ merge (dict "pod-security.kubernetes.io/warn" "restricted") (include "labels" . | fromYaml) (.Values.probeNamespaceLabels | default dict) | toJson }}
---
# The policy federation-controller-elsewhere refuses every such pod, after pod security has judged it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: federation-controller
  namespace: federation-controller-probe
  labels:
    {{- include "labels" . | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [create]
