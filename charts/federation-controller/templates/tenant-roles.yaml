{{- /* These roles outlive the release, so that `helm uninstall` leaves tenants working. */}}
{{- define "tenantRole" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .name }}
  annotations:
    {{- include "keep" . | nindent 4 }}
  labels:
    {{- include "labels" .root | nindent 4 }}
    {{- if hasPrefix "federation-cluster" .name }}
    slate-federation-role-version: v2
    {{- end }}
{{- end }}

{{- /*
These follow Kubernetes' own view, edit and admin, less the rights that docs/security.md keeps back. A chart's Role can have
only rights that its installer holds, so they include some that do nothing, such as those of the group `extensions`.
*/}}
{{- define "workloadRules" -}}
- apiGroups: [""]
  resources: [pods, configmaps, events, persistentvolumeclaims, replicationcontrollers, replicationcontrollers/scale, services, serviceaccounts]
  verbs: {{ . }}
- apiGroups: [apps, extensions]
  resources: [daemonsets, deployments, deployments/rollback, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale]
  verbs: {{ . }}
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: {{ . }}
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: {{ . }}
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: {{ . }}
- apiGroups: [networking.k8s.io, extensions]
  resources: [ingresses]
  verbs: {{ . }}
- apiGroups: [extensions]
  resources: [replicationcontrollers/scale]
  verbs: {{ . }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes, grpcroutes]
  verbs: {{ . }}
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims, resourceclaimtemplates]
  verbs: {{ . }}
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: {{ . }}
- apiGroups: [""]
  resources:
  - bindings
  - endpoints
  - limitranges
  - resourcequotas
  - resourcequotas/status
  - pods/log
  - pods/status
  - persistentvolumeclaims/status
  - replicationcontrollers/status
  - services/status
  verbs: [get, list, watch]
- apiGroups: [apps, extensions]
  resources: [controllerrevisions, daemonsets/status, deployments/status, replicasets/status, statefulsets/status]
  verbs: [get, list, watch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers/status]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [cronjobs/status, jobs/status]
  verbs: [get, list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets/status]
  verbs: [get, list, watch]
- apiGroups: [networking.k8s.io, extensions]
  resources: [ingresses/status, networkpolicies]
  verbs: [get, list, watch]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims/status]
  verbs: [get, list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [get, list, watch]
# Through a RoleBinding this is the binding's own namespace, and no other.
- apiGroups: [""]
  resources: [namespaces, namespaces/status]
  verbs: [get, list, watch]
{{- end }}

{{- define "editRules" -}}
{{ include "workloadRules" . }}
- apiGroups: [""]
  resources: [secrets, pods/attach, pods/exec, pods/portforward, pods/proxy, services/proxy]
  verbs: {{ . }}
- apiGroups: [""]
  resources: [pods/ephemeralcontainers, pods/resize]
  verbs: [get, update, patch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: {{ . }}
{{- end }}

{{- define "adminRules" -}}
{{ include "editRules" . }}
- apiGroups: [networking.k8s.io, extensions]
  resources: [networkpolicies]
  verbs: {{ . }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: {{ . }}
# A site's add-ons add their kinds to view, so holding our own rights would not be enough to bind it.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [view]
  verbs: [bind]
- apiGroups: [authorization.k8s.io]
  resources: [localsubjectaccessreviews]
  verbs: [create]
{{- end }}

{{- define "extraRules" -}}
{{- range . }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- $all := "[get, list, watch, create, update, patch, delete, deletecollection]" }}
{{- $extra := .Values.extraRules | default dict }}
{{- $forView := $extra.view | default list }}
{{- $forEdit := concat $forView ($extra.edit | default list) | default list }}
{{- $forFederation := concat $forEdit ($extra.federation | default list) }}
{{ include "tenantRole" (dict "root" . "name" "federation-cluster") }}
rules:
{{ include "adminRules" $all }}
- apiGroups: [slateci.io]
  resources: [clusternss]
  verbs: {{ $all }}
- apiGroups: [slateci.io]
  resources: [clusterviews, groupusages]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [impersonate]
- apiGroups: [""]
  resources: [serviceaccounts/token]
  verbs: [create]
{{- include "extraRules" $forFederation }}
---
{{ include "tenantRole" (dict "root" . "name" "federation-cluster-global") }}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
# To see why a namespace of its own is shut, where it has no RoleBinding.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get, list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [clusternss.slateci.io]
  verbs: [get]
---
{{ include "tenantRole" (dict "root" . "name" "federation-group-view") }}
rules:
{{ include "workloadRules" "[get, list, watch]" }}
{{- include "extraRules" $forView }}
{{- range $level := list "edit" "admin" }}
---
{{ include "tenantRole" (dict "root" $ "name" (print "federation-group-" $level)) }}
rules:
{{ include (print $level "Rules") $all }}
{{- include "extraRules" $forEdit }}
{{- end }}
