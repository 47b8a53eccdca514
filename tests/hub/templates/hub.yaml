apiVersion: v1
kind: ServiceAccount
metadata: {name: hub}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hub}
rules:
- apiGroups: [""]
  resources: [pods, persistentvolumeclaims, secrets, services]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hub}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hub}
subjects:
- {kind: ServiceAccount, name: hub, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hub
  annotations: {example.org/revision: {{ .Release.Revision | quote }}}
spec:
  podSelector:
    matchLabels: {app: hub}
  ingress:
  - from:
    - podSelector: {}
