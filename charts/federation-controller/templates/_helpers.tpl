{{/* Names are fixed, whatever the release is called: SLATE's client and the controller look for them. */}}
{{- define "labels" -}}
app.kubernetes.io/name: federation-controller
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "metadata" -}}
name: federation-controller
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "labels" . | nindent 2 }}
{{- end }}

{{- define "selector" -}}
app.kubernetes.io/name: federation-controller
{{- end }}

{{- define "profile" -}}
{{- if eq (.Values.profile | default "standard") "high-availability" }}
replicas: 2
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {cpu: "2", memory: 1Gi}
spread:
{{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
- topologyKey: {{ . }}
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels:
      {{- include "selector" $ | nindent 6 }}
{{- end }}
{{- else }}
replicas: 1
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {cpu: "1", memory: 512Mi}
{{- end }}
{{- end }}

{{- define "replicas" -}}
{{- if kindIs "invalid" .Values.replicas }}{{ (include "profile" . | fromYaml).replicas }}{{ else }}{{ .Values.replicas }}{{ end }}
{{- end }}

{{- define "user" -}}
system:serviceaccount:{{ .Release.Namespace }}:federation-controller
{{- end }}

{{- define "binding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "selector" . | nindent 4 }}
  {{- if .keep }}
  annotations:
    {{- include "keep" . | nindent 4 }}
  {{- else if .last }}
  {{- include "lastWave" . | nindent 2 }}
  {{- end }}
spec:
  policyName: {{ .name }}
  validationActions: [{{ .action | default "Deny" }}]
{{- end }}

{{/* A policy that outlives the release, up to its `spec`. */}}
{{- define "keptPolicy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  annotations:
    {{- include "keep" . | nindent 4 }}
  labels:
    {{- include "labels" .root | nindent 4 }}
{{- end }}

{{- define "keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}

{{/*
Argo CD applies these objects after all others. The probe must follow the policies that it stands for. The Deployment is not
ready without the probe, and Argo CD waits for one wave's health before the next, so the two share a wave.
*/}}
{{- define "lastWave" -}}
annotations: {argocd.argoproj.io/sync-wave: "1"}
{{- end }}

{{- define "isManaged" -}}
{{ . }}.metadata.labels[?'app.kubernetes.io/managed-by'].orValue('') == 'federation-controller'
{{- end }}

{{/* A tenant's rights all come from RoleBindings, so whoever holds one of `variables.verbs` in the whole cluster is the site's own. A third verb would pass the server's limit of cost. */}}
{{- define "isSites" -}}
variables.verbs.exists(verb, authorizer.group(request.resource.group).resource(request.resource.resource).subresource(request.?subResource.orValue('')).check(verb).allowed())
{{- end }}
