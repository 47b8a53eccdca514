{{- /*
A tenant's rights all come from RoleBindings, so whoever holds a right in the whole cluster is the site's own.
This policy outlives the release: uninstalling must not lift a suspension.
*/}}
{{- if include "hasPolicies" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: federation-controller-suspension
  annotations:
    helm.sh/resource-policy: keep
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {slateci.io/suspended: "true"}
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: Namespaced}
  matchConditions:
  # Their rights are real but not cluster-wide: a kubelet's are for its own pods.
  - name: neither-controller-nor-kubelet
    expression: request.userInfo.username != '{{ include "user" . }}' && !('system:nodes' in request.userInfo.?groups.orValue([]))
  variables:
  - name: verbs
    expression: >-
      {'CREATE': ['create'], 'UPDATE': ['update', 'patch'], 'DELETE': ['delete', 'deletecollection'],
      'CONNECT': ['create', 'get']}[request.operation]
  validations:
  - expression: >-
      variables.verbs.exists(verb, authorizer.group(request.resource.group).resource(request.resource.resource)
      .subresource(request.?subResource.orValue('')).check(verb).allowed())
    messageExpression: "'the site has suspended namespace ' + request.namespace"
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-suspension" "keep" true) }}
{{- end }}
