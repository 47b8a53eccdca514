{{/*
The parts of the policies that enforce `allow`. They read it from the namespace's annotations, where an absent list is
like "*". On an update they judge only what is new, so that what exists can still be changed and deleted.
`check` says the same in Rust, and a test compares the two.

No expression may loop over one list of a tenant's inside a loop over another, or its cost passes the server's limit.
`in` with a `dyn` list is a single step.
*/}}

{{/* A policy up to its resource rules. */}}
{{- define "allowPolicy" -}}
{{ include "keptPolicy" (dict "root" .root "name" (print "federation-controller-allow-" .name)) }}
spec:
  failurePolicy: {{ .failurePolicy | default "Fail" }}
  matchConstraints:
    resourceRules:
{{- end }}

{{/* The API server parses a policy's selector at every write of anything, and a binding's only if the policy's rules match. */}}
{{- define "allowBinding" -}}
{{ include "binding" (dict "name" (print "federation-controller-allow-" .name) "action" .action "keep" true) }}
  matchResources:
    namespaceSelector:
      matchLabels: {slateci.io/{{ .label | default "allow" }}: "true"}
{{- end }}

{{- define "specChanges" -}}
matchConditions:
- name: spec-changes
  expression: oldObject == null || object.spec != oldObject.spec
{{- end }}

{{/* The text of one key of `allow`, such as `storage-classes`. */}}
{{- define "setting" -}}
namespaceObject.metadata.?annotations[?'slateci.io/allow-{{ . }}'].orValue('*')
{{- end }}

{{- define "isOpen" -}}
{{ include "setting" . }} == '*'
{{- end }}

{{/* Whoever chooses a node past the scheduler is held neither to the lent nodes nor by taints. */}}
{{- define "mayChooseNodes" -}}
({{ include "setting" "nodes" }} in ['*', ''] && {{ include "isOpen" "tolerations" }})
{{- end }}

{{- define "selectedNodeMessage" -}}
"allow.nodes: only the scheduler may choose a volume's node; remove the annotation volume.kubernetes.io/selected-node"
{{- end }}

{{/* A variable for each of these lists. */}}
{{- define "allowLists" -}}
{{- range $variable, $key := . }}
- name: {{ $variable }}
  expression: >-
    {{ include "setting" $key }}.split(',').filter(entry, entry != '')
{{- end }}
{{- end }}

{{/* Refuses a request unless the list in the variable `.refused` is empty, or the expression `.unless` holds. `.what` names its entries, and `.remedy` may follow. */}}
{{- define "refusal" -}}
{{- $key := .key | replace "IPs" "Ips" | kebabcase -}}
- expression: size(variables.{{ .refused }}) == 0{{ with .unless }} || {{ . }}{{ end }}
  message: "allow.{{ .key }}: this {{ .what }} is refused until the site adds it to that list"
  messageExpression: >-
    size(variables.{{ .refused }}) == 0 ? '' : 'allow.{{ .key }}: '
    + (variables.{{ .refused }}[0] == '' ? 'leaving the {{ .what }} open' : 'the {{ .what }} ' + strings.quote(variables.{{ .refused }}[0]))
    + ' is refused in namespace ' + request.namespace + ' until the site '
    + (variables.{{ .refused }}[0] == '' ? 'adds "*" to' : '{{ .remedy }}adds it to') + ' that list, which is now [' + {{ include "setting" $key }} + ']'
  reason: Forbidden
{{- end }}

{{- define "deviceRefusal" -}}
{{ include "refusal" (dict "key" "devices" "what" "device" "refused" "refusedDevices" "remedy" "lends it in budget, quota or systemQuota, or ") }}
{{- end }}

{{/* The classes that a claim or its template names. The annotation is the older spelling, and still wins. */}}
{{- define "storageClassesOf" -}}
[{{ . }}.?metadata.?annotations[?'volume.beta.kubernetes.io/storage-class'], {{ . }}.?spec.?storageClassName].filter(class, class.hasValue()).map(class, class.value())
{{- end }}

{{/* The hosts among `variables.newHosts` that are neither old nor allowed. An empty one stands for all. */}}
{{- define "refusedHosts" -}}
{{ include "allowLists" (dict "hosts" "hosts") | trim }}
- name: refusedHosts
  expression: >-
    {{ include "isOpen" "hosts" }} ? [] : variables.newHosts.filter(host, !(host in dyn(variables.oldHosts))
    && !variables.hosts.exists(domain, host == domain || host.endsWith('.' + domain)))
{{- end }}

{{/* Admission gives a pod that names no class the cluster's default one. The field managers show what was sent. */}}
{{- define "namesNoClass" -}}
(object.spec.?priorityClassName.orValue('') == '' || has(object.metadata.managedFields)
&& !object.metadata.managedFields.exists(entry, 'f:priorityClassName' in dyn(entry).fieldsV1[?'f:spec'].orValue({})))
{{- end }}

{{- define "priorityMessage" -}}
'allow.maxPriority: a priority above ' + {{ include "setting" "max-priority" }} + ' is refused in namespace ' + request.namespace
+ ' until the site raises that setting; set priorityClassName to ' + namespaceObject.metadata.?annotations[?'slateci.io/default-priority-class'].orValue('a lower class')
{{- end }}

{{/* The version in which the cluster serves MutatingAdmissionPolicies, if it does. */}}
{{- define "fillingVersion" -}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" }}v1beta1
{{- end }}
{{- end }}
