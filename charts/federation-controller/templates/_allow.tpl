{{/*
The parts of the policies that enforce `allow`. They read it from the namespace's annotations, where an absent one
allows anything. On an update they judge only what is new, so that what exists can still be changed and deleted.
`check` says the same in Rust, and a test compares the two.
*/}}

{{/* A policy up to its resource rules. */}}
{{- define "allowPolicy" -}}
{{ include "keptPolicy" (dict "root" .root "name" (print "federation-controller-allow-" .name)) }}
spec:
  failurePolicy: {{ .failurePolicy | default "Fail" }}
  matchConstraints:
    resourceRules:
{{- end }}

{{/* A variable for each of these lists: `none` if it is absent. */}}
{{- define "allowLists" -}}
{{- range $variable, $key := . }}
- name: {{ $variable }}
  expression: >-
    namespaceObject.metadata.?annotations[?'slateci.io/allow-{{ $key }}'].optMap(text, text == '' ? [] : text.split(','))
{{- end }}
{{- end }}

{{/* A list as a message quotes it. */}}
{{- define "allowed" -}}
'[' + namespaceObject.metadata.annotations[?'slateci.io/allow-{{ . }}'].orValue('') + ']'
{{- end }}

{{/* The classes that a claim or its template names. The annotation is the older spelling, and still wins. */}}
{{- define "storageClassesOf" -}}
[{{ . }}.?metadata.?annotations[?'volume.beta.kubernetes.io/storage-class'], {{ . }}.?spec.?storageClassName].filter(class, class.hasValue()).map(class, class.value())
{{- end }}

{{/*
The rules of a pod's spec. The policy gives the variables `spec`, `isNew`, `oldContainers`, `oldTolerations`, `isDaemon`
and `claims`. `.filled` says whether a label that the selector lacks is yet to be filled in.
*/}}
{{- define "podRules" -}}
- expression: >-
    !variables.isNew || variables.nodes.orValue([]).all(pair,
    variables.spec.?nodeSelector[?pair.split('=')[0]].orValue({{ ternary "pair.split('=')[1]" "'='" .filled }}) == pair.split('=')[1])
  messageExpression: >-
    'allow.nodes: the site lends only some nodes; put these labels in nodeSelector: ' + {{ include "allowed" "nodes" }}
  reason: Forbidden
- expression: "!variables.isNew || variables.spec.?nodeName.orValue('') == '' || !variables.nodes.hasValue() && !variables.taints.hasValue()"
  messageExpression: >-
    (variables.nodes.hasValue() ? 'allow.nodes' : 'allow.tolerations') + ': a pod may not name its own node; remove nodeName'
  reason: Forbidden
- expression: >-
    !variables.taints.hasValue() || variables.spec.?tolerations.orValue([]).all(toleration,
    toleration.?key.orValue('') in variables.taints.value()
    || toleration.?key.orValue('') in ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable']
    && toleration.?effect.orValue('') == 'NoExecute' && (has(toleration.tolerationSeconds) || variables.isDaemon)
    || toleration.?key.orValue('').matches('^node[.]kubernetes[.]io/((disk|memory|pid)-pressure|unschedulable|network-unavailable)$')
    && toleration.?effect.orValue('') == 'NoSchedule' && variables.isDaemon
    || toleration in variables.oldTolerations)
  messageExpression: >-
    'allow.tolerations: each toleration must have one of these keys; remove the others: ' + {{ include "allowed" "tolerations" }}
  reason: Forbidden
- expression: >-
    !variables.registries.hasValue() ||
    ((variables.spec.containers + variables.spec.?initContainers.orValue([]) + variables.spec.?ephemeralContainers.orValue([]))
    .filter(container, has(container.image) && !variables.oldContainers.exists(old, old.name == container.name && old.image == container.image))
    .map(container, container.image)
    + variables.spec.?volumes.orValue([]).filter(volume, variables.isNew && volume.?image.?reference.hasValue()).map(volume, volume.image.reference))
    .map(image, image.startsWith('index.docker.io/') ? image.substring(6) : image.matches('^([^/]*[.:A-Z][^/]*|localhost)/') ? image : 'docker.io/' + image)
    .map(image, image.matches('^docker[.]io/[^/]*$') ? 'docker.io/library/' + image.substring(10) : image)
    .all(image, !image.contains('/..') && variables.registries.value().exists(registry, image == registry || image.startsWith(registry + '/')
    || registry.contains('/') && (image.startsWith(registry + ':') || image.startsWith(registry + '@'))))
  messageExpression: >-
    'allow.registries: take every image from one of these, where a short name means docker.io: ' + {{ include "allowed" "registries" }}
  reason: Forbidden
- expression: >-
    !variables.isNew || !variables.storageClasses.hasValue() ||
    (variables.spec.?volumes.orValue([]).filter(volume, has(volume.ephemeral)).map(volume, volume.ephemeral.volumeClaimTemplate) + variables.claims)
    .all(claim, {{ include "storageClassesOf" "claim" }}.all(class, class in variables.storageClasses.value()))
  messageExpression: >-
    'allow.storageClasses: set storageClassName to one of these: ' + {{ include "allowed" "storage-classes" }}
  reason: Forbidden
{{- end }}

{{- define "podLists" -}}
{{ include "allowLists" (dict "nodes" "nodes" "taints" "tolerations" "registries" "registries" "storageClasses" "storage-classes") | trim }}
{{- end }}

{{- define "priorityMessage" -}}
'allow.maxPriority: the priority may be at most ' + namespaceObject.metadata.annotations[?'slateci.io/allow-max-priority'].orValue('')
+ '; set priorityClassName to ' + namespaceObject.metadata.annotations[?'slateci.io/default-priority-class'].orValue('a lower class')
{{- end }}

{{/* The version in which the cluster serves MutatingAdmissionPolicies, if it does. */}}
{{- define "fillingVersion" -}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" }}v1beta1
{{- end }}
{{- end }}

{{/* The API server parses a policy's selector at every write of anything, and a binding's only if the policy's rules match. */}}
{{- define "allowBinding" -}}
{{ include "binding" (dict "name" (print "federation-controller-allow-" .name) "action" .action "keep" true) }}
  matchResources:
    namespaceSelector:
      matchLabels: {slateci.io/allow: "true"}
{{- end }}
