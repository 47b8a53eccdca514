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

{{- define "workloadRules" -}}
- apiGroups: [""]
  resources: [pods, configmaps, persistentvolumeclaims, replicationcontrollers, replicationcontrollers/scale, services, serviceaccounts]
  verbs: {{ . }}
- apiGroups: [apps]
  resources: [daemonsets, deployments, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale]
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
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: {{ . }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes, grpcroutes]
  verbs: {{ . }}
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims, resourceclaimtemplates]
  verbs: {{ . }}
- apiGroups: [""]
  resources:
  - endpoints
  - events
  - limitranges
  - resourcequotas
  - resourcequotas/status
  - pods/log
  - pods/status
  - persistentvolumeclaims/status
  - replicationcontrollers/status
  - services/status
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [daemonsets/status, deployments/status, replicasets/status, statefulsets/status]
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
- apiGroups: [networking.k8s.io]
  resources: [ingresses/status]
  verbs: [get, list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [get, list, watch]
# Through a RoleBinding this is the binding's own namespace, and no other.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- end }}

{{- define "editRules" -}}
{{ include "workloadRules" . }}
- apiGroups: [""]
  resources: [secrets]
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
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: {{ . }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: {{ . }}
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
  resources: [pods/attach, pods/exec, pods/portforward, pods/proxy, services/proxy]
  verbs: {{ $all }}
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [impersonate]
- apiGroups: [""]
  resources: [serviceaccounts/token]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [localsubjectaccessreviews]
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
- apiGroups: [""]
  resources: [pods/attach, pods/exec, pods/portforward]
  verbs: [get, create]
{{- include "extraRules" $forEdit }}
{{- end }}
