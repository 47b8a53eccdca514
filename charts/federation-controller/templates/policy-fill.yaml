{{- define "mutatingPolicy" -}}
apiVersion: admissionregistration.k8s.io/{{ include "fillingVersion" .root }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  annotations:
    {{- include "keep" . | nindent 4 }}
  labels:
    {{- include "selector" . | nindent 4 }}
spec:
  policyName: {{ .name }}
---
apiVersion: admissionregistration.k8s.io/{{ include "fillingVersion" .root }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ .name }}
  annotations:
    {{- include "keep" . | nindent 4 }}
  labels:
    {{- include "labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
{{- end }}

{{- define "givenRequestOf" -}}
variables.given.filter(note, size(note) == 2 && '{{ . }}' in note[0].split(', ')).map(note, note[1])
{{- end }}

{{- if include "fillingVersion" . }}
{{- /* Gives pods the lent nodes' labels and the default class, so that tenants' manifests need not know of them. */}}
{{ include "mutatingPolicy" (dict "root" . "name" "federation-controller-fill") }}
  matchConstraints:
    namespaceSelector:
      matchLabels: {slateci.io/fill: "true"}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
  - name: missing
    expression: >-
      namespaceObject.metadata.?annotations[?'slateci.io/allow-nodes'].orValue('').split(',')
      .filter(pair, pair != '').map(pair, pair.split('=')).filter(pair, !(pair[0] in object.spec.?nodeSelector.orValue({})))
  - name: class
    expression: namespaceObject.metadata.?annotations[?'slateci.io/default-priority-class'].orValue('')
  - name: namesNoClass
    expression: >-
      {{- include "namesNoClass" . | nindent 6 }}
  - name: needsClass
    expression: variables.class != '' && variables.class != object.spec.?priorityClassName.orValue('') && variables.namesNoClass
  mutations:
  # It is all one patch, or an empty nodeSelector would be dropped before it is filled. Admission works the priority out again.
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        (size(variables.missing) > 0 && !has(object.spec.nodeSelector) ? [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}}] : [])
        + variables.missing.map(pair, JSONPatch{op: 'add', path: '/spec/nodeSelector/' + jsonpatch.escapeKey(pair[0]), value: pair[1]})
        + (variables.needsClass ? [JSONPatch{op: 'add', path: '/spec/priorityClassName', value: variables.class}] : [])
        + (variables.needsClass && has(object.spec.priority) ? [JSONPatch{op: 'remove', path: '/spec/priority'}] : [])
        + (variables.needsClass && has(object.spec.preemptionPolicy) ? [JSONPatch{op: 'remove', path: '/spec/preemptionPolicy'}] : [])
---
{{- /*
A CUDA image sets NVIDIA_VISIBLE_DEVICES=all, which gives its container every GPU of the node. A container's own variable
beats the image's and those of envFrom. It would beat the device plugin's too, so a container with a device gets none.
*/}}
{{ include "mutatingPolicy" (dict "root" . "name" "federation-controller-hide-gpus") }}
  matchConstraints:
    namespaceSelector:
      matchLabels: {slateci.io/allow: "true"}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers]}
  variables:
  - name: noGpus
    expression: "{'name': 'NVIDIA_VISIBLE_DEVICES', 'value': 'void'}"
  # Only a new container can be changed.
  - name: oldNames
    expression: >-
      oldObject == null ? [] : {{ include "containersOf" "oldObject.spec" }}.map(container, container.name)
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        {{ include "isOpen" "devices" }} ? [] :
        {{- range $list := list "containers" "initContainers" "ephemeralContainers" }}
        object.spec.?{{ $list }}.orValue([]).transformList(index, container, !(container.name in dyn(variables.oldNames))
        && !container.?env.orValue([]).exists(entry, entry.name == variables.noGpus.name) && size(container.?resources.?claims.orValue([])) == 0
        && !container.?resources.?limits.orValue({}).exists(name, name.contains('/') && container.resources.limits[name] != '0'),
        has(container.env) ? JSONPatch{op: 'add', path: '/spec/{{ $list }}/' + string(index) + '/env/-', value: variables.noGpus}
        : JSONPatch{op: 'add', path: '/spec/{{ $list }}/' + string(index) + '/env', value: [variables.noGpus]}) +
        {{- end }}
        []
---
{{- /*
A pod that sets a resource as a whole needs no default requests of it, and is invalid if they add up to more. They are set
to 0, since the LimitRange would put back any that were removed. Its annotation says which it has given.

A pod with only a limit requests that limit, unless a container has a request. Kubernetes 1.37 works that out after admission,
and would take those zeros for the containers' own requests. So the pod's request is written here.
*/}}
{{- $nouns := dict "containers" "container" "initContainers" "init container" }}
{{ include "mutatingPolicy" (dict "root" . "name" "federation-controller-pod-level") }}
  matchConstraints:
    namespaceSelector:
      matchLabels: {slateci.io/allow: "true"}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
  - name: has-its-own
    expression: has(object.spec.resources) && object.metadata.?annotations[?'kubernetes.io/limit-ranger'].hasValue()
  variables:
  - name: given
    expression: >-
      object.metadata.annotations['kubernetes.io/limit-ranger'].replace('LimitRanger plugin set: ', '').split('; ').map(note, note.split(' request for '))
  # By resource, the containers that were given a request of it.
  - name: defaulted
    expression: >-
      {'cpu': {{ include "givenRequestOf" "cpu" }},
      'memory': {{ include "givenRequestOf" "memory" }}}
  - name: onlyLimited
    expression: >-
      ['cpu', 'memory'].filter(resource, object.spec.resources.?limits[?resource].hasValue() && !object.spec.resources.?requests[?resource].hasValue()
      {{- range $list, $noun := $nouns }}
      && object.spec.?{{ $list }}.orValue([]).all(container,
      !container.?resources.?requests[?resource].hasValue() || '{{ $noun }} ' + container.name in dyn(variables.defaulted[resource]))
      {{- end }})
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        {{- range $resource := list "cpu" "memory" }}
        {{- range $list, $noun := $nouns }}
        object.spec.?{{ $list }}.orValue([]).transformList(index, container, '{{ $noun }} ' + container.name in dyn(variables.defaulted.{{ $resource }})
        && object.spec.resources.?requests[?'{{ $resource }}'].or(object.spec.resources.?limits[?'{{ $resource }}']).hasValue(),
        JSONPatch{op: 'add', path: '/spec/{{ $list }}/' + string(index) + '/resources/requests/{{ $resource }}', value: '0'}) +
        {{- end }}
        {{- end }}
        (size(variables.onlyLimited) > 0 && !has(object.spec.resources.requests) ? [JSONPatch{op: 'add', path: '/spec/resources/requests', value: {}}] : [])
        + variables.onlyLimited.map(resource, JSONPatch{op: 'add', path: '/spec/resources/requests/' + resource, value: object.spec.resources.limits[resource]})
{{- end }}
