{{- /*
A federation can act as any account in its system namespace, and change any pod there. So a cluster-wide right of such an
account is the federation's, and a webhook that is served there can stop or change the whole site's writes.
This is evaluated once with each system namespace. It outlives the release.

Only the site can write these objects. So if the policy cannot be evaluated it lets them through, and does not stop the site.
*/}}
{{- define "trustRemedy" -}}
', and is refused without the annotation slateci.io/trust-tenant: "true"; if it is for the ingress of SLATE, its other parts are left: '
      + 'delete them with federation-controller remove-ingress ' + params.metadata.name + ', and run slate cluster create with --no-ingress'
{{- end }}

{{- include "keptPolicy" (dict "root" . "name" "federation-controller-trust") }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: Namespace}
  matchConstraints:
    resourceRules:
    - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [clusterrolebindings]}
    - apiGroups: [admissionregistration.k8s.io]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  matchConditions:
  - name: not-trusted
    expression: object.metadata.?annotations[?'slateci.io/trust-tenant'].orValue('') != 'true'
  - name: not-the-federations-own-role
    expression: dyn(object).?roleRef.?name.orValue('') != 'federation-cluster-global'
  variables:
  - {name: old, expression: "oldObject == null ? dyn({}) : dyn(oldObject)"}
  validations:
  - expression: >-
      dyn(object).?subjects.orValue([]).all(subject, !(subject.kind == 'ServiceAccount' && subject.?namespace.orValue('') == params.metadata.name
      || subject.kind == 'User' && subject.name.startsWith('system:serviceaccount:' + params.metadata.name + ':')
      || subject.kind == 'Group' && subject.name == 'system:serviceaccounts:' + params.metadata.name)
      || subject in variables.old.?subjects.orValue([]))
    messageExpression: >-
      'this would give federation ' + params.metadata.name + ' cluster-wide rights through an account of its namespace' + {{ include "trustRemedy" . }}
    reason: Forbidden
  - expression: >-
      dyn(object).?webhooks.orValue([]).all(webhook, webhook.clientConfig.?service.?namespace.orValue('') != params.metadata.name
      || variables.old.?webhooks.orValue([]).exists(old, old.name == webhook.name && old.clientConfig.?service.?namespace.orValue('') == params.metadata.name))
    messageExpression: >-
      'this would let federation ' + params.metadata.name + ' answer a webhook of the site from its namespace' + {{ include "trustRemedy" . }}
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-trust" "keep" true) }}
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchLabels: {app.kubernetes.io/managed-by: federation-controller}
      matchExpressions:
      - {key: slateci.io/group, operator: DoesNotExist}
