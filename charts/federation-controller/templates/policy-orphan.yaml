{{- /* The garbage collector would take the finalizer off at once, and with it the only sign that the data is to stay. */}}
{{ include "keptPolicy" (dict "root" . "name" "federation-controller-orphan") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
    - {apiGroups: [slateci.io], apiVersions: ["*"], operations: [UPDATE], resources: [clusters, clusternss]}
  matchConditions:
  - name: orphaned
    expression: has(oldObject.metadata.deletionTimestamp) && 'orphan' in oldObject.metadata.?finalizers.orValue([])
  validations:
  - expression: >-
      'orphan' in object.metadata.?finalizers.orValue([]) || !('slateci.io/cleanup' in object.metadata.?finalizers.orValue([]))
    message: the finalizer orphan stays until federation-controller has parked the namespace
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-orphan" "keep" true) }}
