{{- /*
These policies outlive the release: uninstalling must not open what is shut.

The API server parses a selector anew at each write, so these are short, and the expressions check the other labels.
*/}}
{{- define "tenantsWrites" -}}
  resourceRules:
  - {apiGroups: ["*"], apiVersions: ["*"], operations: {{ toJson (.operations | default (list "*")) }}, resources: ["*/*"], scope: Namespaced}
matchConditions:
# Their rights are real but not cluster-wide: a kubelet's are for its own pods.
- name: neither-controller-nor-kubelet
  expression: request.userInfo.username != '{{ include "user" .root }}' && !('system:nodes' in request.userInfo.?groups.orValue([]))
variables:
- name: verbs
  expression: >-
    {'CREATE': ['create'], 'UPDATE': ['update', 'patch'], 'DELETE': ['delete', 'deletecollection'],
    'CONNECT': ['create', 'get']}[request.operation]
{{- end }}

{{- /* No tenant has a right to write these. A policy that is evaluated in all our namespaces saves the time. */}}
{{- define "notTenants" -}}
excludeResourceRules:
- {apiGroups: [""], apiVersions: ["*"], operations: ["*"], resources: [resourcequotas, resourcequotas/status, limitranges]}
- {apiGroups: [slateci.io], apiVersions: ["*"], operations: ["*"], resources: [clusternss/status, clusterviews, groupusages]}
{{- end }}

{{- /* Applications go on in a parked or terminating namespace, and may have to clean up after themselves. */}}
{{- define "isOwnPods" -}}
request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':') && 'authentication.kubernetes.io/pod-uid' in request.userInfo.?extra.orValue({})
{{- end }}

{{ include "keptPolicy" (dict "root" . "name" "federation-controller-suspension") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector:
      matchLabels: {slateci.io/suspended: "true"}
    {{ include "tenantsWrites" (dict "root" .) | indent 2 | trim }}
  validations:
  - expression: {{ include "isSites" . }}
    messageExpression: "'the site has suspended namespace ' + request.namespace"
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-suspension" "keep" true) }}
---
{{- /*
One object, the sign slate:suspended:NAME, stops all of a federation's groups. It is a ClusterRoleBinding of nobody.
For each write that this matches, the API server looks through all ClusterRoleBindings, so it matches as few as it can.
The selector is in the policy and not in its binding, because a policy whose parameters cannot be found refuses all that it matches itself.
*/}}
{{ include "keptPolicy" (dict "root" . "name" "federation-controller-cluster-suspension") }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding}
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - {key: slateci.io/group, operator: Exists}
    {{- include "notTenants" . | nindent 4 }}
    # Every namespace has these already, or loses them when it is closed.
    - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE], resources: [serviceaccounts], resourceNames: [default]}
    - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE], resources: [configmaps], resourceNames: [kube-root-ca.crt]}
    - {apiGroups: [rbac.authorization.k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [rolebindings], resourceNames: ["slate:members"]}
    {{ include "tenantsWrites" (dict "root" .) | indent 2 | trim }}
  validations:
  - expression: >-
      'slate:suspended:' + namespaceObject.metadata.labels[?'slateci.io/cluster'].orValue('') != params.metadata.name
      || !({{ include "isManaged" "namespaceObject" }})
      || namespaceObject.metadata.labels[?'slateci.io/suspended'].orValue('') == 'true'
      || {{ include "isSites" . }}
    messageExpression: "'the site has suspended namespace ' + request.namespace + ', with all of Cluster ' + namespaceObject.metadata.labels['slateci.io/cluster']"
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-cluster-suspension" "keep" true) }}
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchLabels: {slateci.io/suspended: "true"}
---
{{ include "keptPolicy" (dict "root" . "name" "federation-controller-parking") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector:
      matchLabels: {slateci.io/parked: "true"}
    {{ include "tenantsWrites" (dict "root" .) | indent 2 | trim }}
  validations:
  - expression: >-
      !({{ include "isManaged" "namespaceObject" }}) || {{ include "isOwnPods" . }} || {{ include "isSites" . }}
    messageExpression: "'namespace ' + request.namespace + ' is parked, so only the site and its own pods may write there'"
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-parking" "keep" true) }}
---
{{- /* No label tells such a namespace, so this is evaluated in all of ours. Kubernetes itself refuses a CREATE there. */}}
{{ include "keptPolicy" (dict "root" . "name" "federation-controller-termination") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    {{- include "notTenants" . | nindent 4 }}
    {{ include "tenantsWrites" (dict "root" . "operations" (list "UPDATE" "DELETE" "CONNECT")) | indent 2 | trim }}
  validations:
  - expression: >-
      namespaceObject.status.?phase.orValue('') != 'Terminating' || {{ include "isOwnPods" . }} || {{ include "isSites" . }}
    messageExpression: "'namespace ' + request.namespace + ' is being deleted, so only the site and its own pods may write there'"
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-termination" "keep" true) }}
  matchResources:
    namespaceSelector:
      matchLabels: {app.kubernetes.io/managed-by: federation-controller}
---
{{- /* Without these bindings the controller cannot evict, or close other bindings. Kubernetes deletes them with the namespace. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: federation-controller-reclaimer
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
    - {apiGroups: [rbac.authorization.k8s.io], apiVersions: ["*"], operations: [UPDATE, DELETE], resources: [rolebindings]}
  matchConditions:
  - name: the-controllers
    expression: oldObject.metadata.name in ['slate:reclaimer', 'slate:closer']
  variables:
  - name: verbs
    expression: "['update', 'delete']"
  validations:
  - expression: {{ include "isSites" . }}
    message: the site is taking hardware or access back, and this binding stays until it has
    reason: Forbidden
---
{{ include "binding" (dict "name" "federation-controller-reclaimer") }}
  matchResources:
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: federation-controller}
