{{- /* The API server itself keeps the controller's account to what is its own. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: federation-controller-elsewhere
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - {key: app.kubernetes.io/managed-by, operator: NotIn, values: [federation-controller]}
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: Namespaced}
    excludeResourceRules:
    - {apiGroups: [slateci.io], apiVersions: ["*"], operations: ["*"], resources: [clusternss, clusternss/status]}
    - {apiGroups: ["", events.k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [events]}
  matchConditions:
  - name: controller
    expression: request.userInfo.username == '{{ include "user" . }}'
  validations:
  - expression: >-
      request.namespace == '{{ .Release.Namespace }}' && (request.resource.resource == 'groupusages'
      || request.resource.group == 'coordination.k8s.io' && request.name.startsWith('federation-controller-'))
    message: federation-controller may not write outside the federations' namespaces
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-elsewhere") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: federation-controller-namespaces
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
    - {apiGroups: [""], apiVersions: ["*"], operations: ["*"], resources: [namespaces]}
  matchConditions:
  - name: controller
    expression: request.userInfo.username == '{{ include "user" . }}'
  variables:
  {{- range $prefix, $object := dict "old" "oldObject" "new" "object" }}
  - name: {{ $prefix }}Owner
    expression: >-
      {{ $object }} != null && {{ $object }}.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'federation-controller'
      ? {{ $object }}.metadata.labels[?'slateci.io/cluster'].orValue('') : ''
  - name: {{ $prefix }}Adopter
    expression: "{{ $object }} != null ? {{ $object }}.metadata.?annotations[?'slateci.io/adopt'].orValue('') : ''"
  {{- end }}
  - name: mayChangeHands
    expression: >-
      variables.oldOwner == '' || oldObject.metadata.labels[?'slateci.io/parked'].orValue('') == 'true'
  validations:
  - expression: >-
      !(request.name in ['default', 'openshift', '{{ .Release.Namespace }}'])
      && !request.name.startsWith('kube-') && !request.name.startsWith('openshift-')
    message: federation-controller may not write a namespace that is reserved for the site
    reason: Forbidden
  - expression: >-
      request.operation == 'DELETE' ? variables.oldOwner != '' :
      variables.newOwner != '' && variables.newAdopter == variables.oldAdopter && (request.operation == 'CREATE'
      || variables.newOwner == variables.oldOwner || variables.mayChangeHands && variables.newOwner == variables.oldAdopter)
    message: federation-controller may write only its own namespaces, and those that a site admin has handed over
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-namespaces") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: federation-controller-bindings
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
    - {apiGroups: [rbac.authorization.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [clusterrolebindings]}
  matchConditions:
  - name: controller
    expression: request.userInfo.username == '{{ include "user" . }}'
  validations:
  - expression: "(oldObject != null ? oldObject : object).roleRef.name == 'federation-cluster-global'"
    message: federation-controller may write only ClusterRoleBindings to federation-cluster-global
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-bindings") }}
