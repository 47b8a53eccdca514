apiVersion: v1
kind: ServiceAccount
metadata: {name: hub}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hub}
rules:
- {apiGroups: [""], resources: [pods, persistentvolumeclaims, secrets, services], verbs: [get, watch, list, create, delete]}
- {apiGroups: [""], resources: [events], verbs: [get, watch, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hub}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hub}
subjects: [{kind: ServiceAccount, name: hub}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: notebook}
spec:
  podSelector: {matchLabels: {component: notebook}}
  policyTypes: [Egress]
{{- if .Values.scheduling.userScheduler.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: user-scheduler}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
{{- end }}
{{- /* The real hub makes the notebooks' pods itself. */}}
{{- range $component, $purpose := dict "hub" "core" "notebook" "user" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $component }}}
spec:
  selector: {matchLabels: {component: {{ $component }}}}
  template:
    metadata: {labels: {app: hub, component: {{ $component }}}}
    spec:
      tolerations:
      - {key: hub.jupyter.org/dedicated, value: {{ $purpose }}, effect: NoSchedule}
      - {key: hub.jupyter.org_dedicated, value: {{ $purpose }}, effect: NoSchedule}
      {{- if and (eq $purpose "user") $.Values.singleuser.cloudMetadata.blockWithIptables }}
      initContainers:
      - {name: block, image: pause, securityContext: {privileged: true}}
      {{- end }}
      containers:
      - {name: main, image: pause}
{{- end }}
