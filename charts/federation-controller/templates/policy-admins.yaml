{{- /*
Holds members who may write RoleBindings and NetworkPolicies, and any account that they give that right, to what a chart needs.
No member makes a token Secret, because its token would go on working after the member was removed.
The federation is told from them by its right to act as the namespace's accounts. This outlives the release, as their role does.
*/}}
{{ include "keptPolicy" (dict "root" . "name" "federation-controller-admins") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [rolebindings]}
    - {apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [networkpolicies]}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets]}
  matchConditions:
  - name: not-the-controller
    expression: request.userInfo.username != '{{ include "user" . }}'
  # Kubernetes lets nobody change a Secret's type.
  - name: no-other-secret
    expression: request.resource.resource != 'secrets' || dyn(object).?type.orValue('') == 'kubernetes.io/service-account-token'
  variables:
  - name: verbs
    expression: "{'CREATE': ['create'], 'UPDATE': ['update', 'patch'], 'DELETE': ['delete', 'deletecollection']}[request.operation]"
  - name: isSite
    expression: {{ include "isSites" . }}
  - name: isFederation
    expression: authorizer.group('').resource('serviceaccounts').namespace(request.namespace).check('impersonate').allowed()
  - name: name
    expression: "(object == null ? oldObject : object).metadata.name"
  - name: isOurs
    expression: >-
      request.resource.resource == 'networkpolicies' && (variables.name == 'slate' || variables.name.startsWith('slate-published-'))
      || request.resource.resource == 'rolebindings' && (variables.name == request.namespace || variables.name.startsWith('slate:'))
      || object != null && object.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'federation-controller'
  - name: asksForToken
    expression: >-
      request.resource.resource == 'secrets' && (oldObject == null
      || object.metadata.?annotations[?'kubernetes.io/service-account.name'].orValue('')
      != oldObject.metadata.?annotations[?'kubernetes.io/service-account.name'].orValue(''))
  - name: oldSubjects
    expression: "oldObject == null ? [] : dyn(oldObject).?subjects.orValue([])"
  - name: outsiders
    expression: >-
      object == null ? [] : dyn(object).?subjects.orValue([]).filter(subject,
      !(subject.kind == 'ServiceAccount' && subject.?namespace.orValue('') in ['', request.namespace]) && !(subject in dyn(variables.oldSubjects)))
  validations:
  - expression: "!variables.isOurs || variables.isFederation || variables.isSite"
    messageExpression: >-
      request.kind.kind + ' ' + strings.quote(variables.name) + ' has a name or label that the site keeps for itself in namespace '
      + request.namespace + ', so a member cannot write it; use another'
    reason: Forbidden
  - expression: size(variables.outsiders) == 0 || variables.isFederation || variables.isSite
    messageExpression: >-
      size(variables.outsiders) == 0 ? '' : 'a member can bind only the service accounts of namespace ' + request.namespace + ', and not the '
      + variables.outsiders[0].kind + ' ' + strings.quote(variables.outsiders[0].name) + '; ask the federation to add people to the group'
    reason: Forbidden
  - expression: "!variables.asksForToken || variables.isFederation || variables.isSite"
    messageExpression: >-
      'a member cannot make the token Secret ' + strings.quote(variables.name) + ' in namespace ' + request.namespace
      + ', or change its account, because its token never expires; give a pod that account with serviceAccountName, or ask the federation to make the Secret'
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-admins" "keep" true) }}
  matchResources:
    namespaceSelector:
      matchExpressions:
      - {key: slateci.io/group, operator: Exists}
