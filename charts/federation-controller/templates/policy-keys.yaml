{{- /* A CRD's own rules cannot see into a map whose values may be 0.5 as well as "500m". */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: federation-controller-keys
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
    - {apiGroups: [slateci.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [clusternss]}
  matchConditions:
  - name: has-lists
    expression: object.?spec.?quota.hasValue() || object.?spec.?term.?hours.hasValue()
  validations:
  {{- range $field, $path := dict "quota" "?spec.?quota" "term.hours" "?spec.?term.?hours" }}
  - expression: >-
      type(dyn(object.{{ $path }}.orValue({}))) != map || object.{{ $path }}.orValue({}).all(key, size(key) <= 330 || oldObject != null && key in oldObject.{{ $path }}.orValue({}))
    message: "spec.{{ $field }}: a resource's name may have at most 330 characters"
  {{- end }}
---
{{ include "binding" (dict "name" "federation-controller-keys") }}
