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
---
{{- /*
Release 0.7 had a policy of this name with DeviceClasses as its parameters. It refused every pod in the cluster once the
API server no longer served them. Helm never deletes it, so this overwrites it with a policy that matches nothing.
The nulls remove those fields also where Helm takes over a policy that an uninstall has left.
*/}}
{{ include "allowPolicy" (dict "root" . "name" "spare-devices" "failurePolicy" "Ignore") }}
    - {apiGroups: [slateci.io], apiVersions: [v1], operations: [CONNECT], resources: [nothing]}
  paramKind: null
  matchConditions: null
  validations:
  - expression: "true"
---
{{ include "allowBinding" (dict "name" "spare-devices" "label" "spare") }}
  paramRef: null
