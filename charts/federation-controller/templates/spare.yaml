{{- /* These outlive the release, as the spare pods do. The rules for a new spare pod are with those of `allow`. */}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: federation-spare
  annotations:
    {{- include "keep" . | nindent 4 }}
  labels:
    {{- include "labels" . | nindent 4 }}
description: For pods that use what stands idle. Any other pod takes their place.
value: -1000000000
preemptionPolicy: Never
---
{{- /* Preemption cannot shorten a grace period that has begun. An Eviction does not show its pod's class. */}}
{{ include "allowPolicy" (dict "root" . "name" "spare-grace") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
  - name: long
    expression: >-
      request.operation == 'DELETE'
      ? dyn(oldObject).spec.?priorityClassName.orValue('') == 'federation-spare' && dyn(request).?options.?gracePeriodSeconds.orValue(0) > 120
      : dyn(object).?deleteOptions.?gracePeriodSeconds.orValue(0) > 120
  variables:
  - name: verbs
    expression: "['create']"
  validations:
  - expression: >-
      request.operation != 'DELETE' && (request.userInfo.username == '{{ include "user" . }}' || {{ include "isSites" . }})
    messageExpression: >-
      'spare: namespace ' + request.namespace + ' has spare capacity, whose pods must stop within 120 s; give a grace period of at most that, or none'
    reason: Forbidden
---
{{ include "allowBinding" (dict "name" "spare-grace" "label" "spare") }}
{{- if .Capabilities.APIVersions.Has "resource.k8s.io/v1/DeviceClass" }}
---
{{- /* The scheduler would make a claim for such a device, and preempts nobody for a claim. This is evaluated once with each class. */}}
{{ include "allowPolicy" (dict "root" . "name" "spare-devices") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  paramKind: {apiVersion: resource.k8s.io/v1, kind: DeviceClass}
  matchConditions:
  - name: spare-and-backed
    expression: object.spec.?priorityClassName.orValue('') == 'federation-spare' && dyn(params).?spec.?extendedResourceName.hasValue()
  validations:
  - expression: >-
      {{ include "containersOf" "object.spec" }}.all(container, container.?resources.?limits[?dyn(params).spec.extendedResourceName].orValue('0') == '0')
    messageExpression: >-
      'spare: ' + dyn(params).spec.extendedResourceName + ' comes from DeviceClass ' + params.metadata.name + ', and such a device cannot be spare; use the grant'
    reason: Forbidden
---
{{ include "allowBinding" (dict "name" "spare-devices" "label" "spare") }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
