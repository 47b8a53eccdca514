{{- /* Shows the Cluster's warnings at kubectl apply. It refuses nothing. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: federation-controller-warnings
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
    - {apiGroups: [slateci.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [clusters]}
  matchConditions:
  - name: has-spec
    expression: has(object.spec) && request.userInfo.username != '{{ include "user" . }}'
  validations:
  - expression: >-
      !([object.spec.?budget.orValue({}), object.spec.?systemQuota.orValue({}), object.spec.?groupDefaults.?quota.orValue({})]
      + object.spec.?groups.orValue({}).map(name, object.spec.groups[name].?quota.orValue({})))
      .exists(list, 'limits.cpu' in list || 'limits.memory' in list)
    message: a quota on limits.cpu or limits.memory refuses every pod that sets no such limit
---
{{ include "binding" (dict "name" "federation-controller-warnings" "action" "Warn") }}
