{{- /* Gives pods the lent nodes' labels and the default class, so that tenants' manifests need not know of them. */}}
{{- $version := include "fillingVersion" . }}
{{- if and (include "hasPolicies" .) $version }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: federation-controller-fill
  annotations:
    {{- include "keep" . | nindent 4 }}
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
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
  # Admission has by now given a pod with no class the cluster's default one. The field managers show what was sent.
  - name: namesNoClass
    expression: >-
      object.spec.?priorityClassName.orValue('') == '' || has(object.metadata.managedFields)
      && !object.metadata.managedFields.exists(entry, 'f:priorityClassName' in dyn(entry).fieldsV1[?'f:spec'].orValue({}))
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
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: federation-controller-fill
  annotations:
    {{- include "keep" . | nindent 4 }}
spec:
  policyName: federation-controller-fill
{{- end }}
