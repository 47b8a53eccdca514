{{- /*
The controller closes the RoleBindings of those who may no longer get in. These policies refuse their writes first, so that
nobody can bind themselves again meanwhile. They outlive the release: uninstalling must not open what is shut.
*/}}
{{ include "keptPolicy" (dict "root" . "name" "federation-controller-group-suspension") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector:
      matchLabels: {slateci.io/group-suspended: "true"}
    {{ include "tenantsWrites" (dict "root" .) | indent 2 | trim }}
  validations:
  - expression: >-
      !({{ include "isManaged" "namespaceObject" }})
      || !request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':') || {{ include "isSites" . }}
    messageExpression: "'the federation has suspended group ' + request.namespace + ', so its accounts may not write there; ask the federation to resume it'"
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-group-suspension" "keep" true) }}
---
{{ include "keptPolicy" (dict "root" . "name" "federation-controller-deletion") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector:
      matchLabels: {slateci.io/deleting: "true"}
    {{ include "tenantsWrites" (dict "root" .) | indent 2 | trim }}
  validations:
  - expression: >-
      !({{ include "isManaged" "namespaceObject" }})
      || 'slateci.io/group' in namespaceObject.metadata.labels && {{ include "isOwnPods" . }} || {{ include "isSites" . }}
    messageExpression: "'namespace ' + request.namespace + ' is being deleted, so tenants may no longer write there'"
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-deletion" "keep" true) }}
