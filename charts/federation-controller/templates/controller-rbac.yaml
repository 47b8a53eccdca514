{{- $meters := ne (toString (.Values.usage).enabled) "false" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: federation-controller
  labels:
    {{- include "labels" . | nindent 4 }}
rules:
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [clusters.slateci.io, clusternss.slateci.io, clusterviews.slateci.io, groupusages.slateci.io, usagerecords.slateci.io]
  verbs: [get, create, patch]
- apiGroups: [slateci.io]
  resources: [clusters]
  verbs: [get, list, watch, patch]
- apiGroups: [slateci.io]
  resources: [clusternss]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [slateci.io]
  resources: [clusters/status]
  verbs: [update, patch]
- apiGroups: [slateci.io]
  resources: [clusternss/status]
  verbs: [update]
- apiGroups: [slateci.io]
  resources: [clusterviews]
  verbs: [get, list, watch, create, update]
- apiGroups: [slateci.io]
  resources: [groupusages, usagerecords]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [slateci.io]
  resources: [groupusages]
  verbs: [patch]
{{- if $meters }}
- apiGroups: [""]
  resources: [pods, persistentvolumeclaims, nodes]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [list, watch]
# A pod that serves one of these is never evicted.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  verbs: [list]
{{- end }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [resourcequotas, limitranges]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [""]
  resources: [resourcequotas/status]
  verbs: [update]
# Published ports stay open in the NetworkPolicy.
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch]
# The cluster's default class is the default of allow.maxPriority.
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
# Members are told which of these they may use.
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list, watch]
- apiGroups: [networking.k8s.io]
  resources: [ingressclasses]
  verbs: [list, watch]
# A pod may have the tolerations of its RuntimeClass.
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
# To know which extended resources they back.
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses]
  verbs: [list, watch]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings, clusterrolebindings]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames:
  - federation-cluster
  - federation-cluster-global
  - federation-group-view
  - federation-group-edit
  - federation-group-admin
  - federation-controller-credentials
  {{- if $meters }}
  - federation-controller-reclaim
  {{- end }}
  verbs: [bind]
# A federation can delete the binding that gives the rights below, and must not hold up a revocation by that.
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, delete]
# To see that the policies are there before it gives access.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list, watch]
# Rancher's webhook asks for these before it lets anyone write a pod security label, or put a namespace in a project.
- apiGroups: [management.cattle.io]
  resources: [projects]
  verbs: [updatepsa, manage-namespaces]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
---
# The controller binds this to itself in each system namespace, and nowhere else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: federation-controller-credentials
  labels:
    {{- include "labels" . | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [serviceaccounts, secrets]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [""]
  resources: [serviceaccounts/token]
  verbs: [create]
{{- if $meters }}
---
# The controller binds this to itself in a namespace that has been given notice, for as long as that lasts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: federation-controller-reclaim
  labels:
    {{- include "labels" . | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: [""]
  resources: [services]
  verbs: [get]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [patch, delete]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "metadata" . | nindent 2 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch]
# All 64 that there can be, so that old replicas keep theirs while `shards` is lowered.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ range until 64 }}federation-controller-{{ . }}, {{ end }}]
  verbs: [create, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [federation-controller-meter]
  verbs: [create, update, patch]
---
# The API server's public address and CA, for groups' kubeconfigs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: federation-controller
  namespace: kube-public
  labels:
    {{- include "labels" . | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
{{- range $namespace := list "" .Release.Namespace "kube-public" "federation-controller-probe" }}
{{- $role := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: federation-controller
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: federation-controller}
subjects:
- {kind: ServiceAccount, namespace: {{ quote $.Release.Namespace }}, name: federation-controller}
{{- end }}
