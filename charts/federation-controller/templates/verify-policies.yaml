{{- /*
The API server enforces a policy a second or more after it is stored. This one refuses nothing but one Event, which the
controller tries as a dry run. The refusal shows that the policies are in force, and its last word is their release.

Helm sends the objects of a kind in the order of their files' names, so this file's name must come last.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: federation-controller-probe
  {{- include "lastWave" . | nindent 2 }}
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
    - {apiGroups: [events.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [events], resourceNames: [federation-controller-probe]}
  matchConditions:
  - name: controller
    expression: request.userInfo.username == '{{ include "user" . }}'
  validations:
  - expression: "false"
    message: the policies in force are those of release {{ .Chart.AppVersion }}
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-probe" "last" true) }}
