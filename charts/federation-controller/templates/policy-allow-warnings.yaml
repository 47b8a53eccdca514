{{- /* A workload is accepted even if its pods will be refused, so whoever applies it is warned. */}}
{{- define "podTemplate" -}}
(request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template : dyn(object).spec.template)
{{- end }}

{{- define "templateSpec" -}}
{{ include "podTemplate" . }}.spec
{{- end }}

{{- define "workloads" -}}
  - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets, replicasets]}
  - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers]}
matchConditions:
- name: not-made-by-another-workload
  expression: "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind in ['Deployment', 'CronJob'])"
{{- with .only }}
- name: concerned
  expression: {{ toJson . }}
{{- end }}
variables:
- name: spec
  expression: {{ include "templateSpec" . | toJson }}
{{- end }}

{{- $filled := not (empty (include "fillingVersion" .)) }}
{{ include "allowPolicy" (dict "root" . "name" "templates" "failurePolicy" "Ignore") }}
    {{ include "workloads" dict | indent 2 | trim }}
  - {name: isNew, expression: "true"}
  - {name: oldSpec, expression: "dyn({})"}
  - name: newKeys
    expression: >-
      {{ include "podTemplate" . }}.?metadata.?annotations.orValue({}).map(key, key)
  - {name: isBySite, expression: "false"}
  - {name: isDaemon, expression: request.kind.kind == 'DaemonSet'}
  - name: claims
    expression: dyn(object).spec.?volumeClaimTemplates.orValue([])
  {{- include "podVariables" . | nindent 2 }}
  validations:
  {{- /* A DaemonSet's nodes are picked before its pods are filled in. */}}
  {{- include "podRules" (dict "isFilled" (ternary "!variables.isDaemon" "false" $filled)) | nindent 2 }}
---
{{ include "allowBinding" (dict "name" "templates" "action" "Warn") }}
---
{{- /* A template has only the name of its class, so this is evaluated once with each class. */}}
{{ include "allowPolicy" (dict "root" . "name" "template-priority" "failurePolicy" "Ignore") }}
    {{ include "workloads" dict | indent 2 | trim }}
  - name: class
    expression: >-
      variables.spec.?priorityClassName.orValue('') != '' ? variables.spec.priorityClassName
      : {{ ternary "namespaceObject.metadata.?annotations[?'slateci.io/default-priority-class'].orValue('')" "''" $filled }}
  - name: most
    expression: int(namespaceObject.metadata.?annotations[?'slateci.io/allow-max-priority'].orValue('2147483647'))
  paramKind: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass}
  validations:
  # Without any class a pod has 0. That is judged once, beside a class that every cluster has.
  - expression: >-
      variables.class != '' ? params.metadata.name != variables.class || params.value <= variables.most
      : 'slateci.io/allow-default-priority' in namespaceObject.metadata.annotations ? true
      : params.?globalDefault.orValue(false) ? params.value <= variables.most
      : params.metadata.name != 'system-node-critical' || 0 <= variables.most
    messageExpression: >-
      {{- include "priorityMessage" . | nindent 6 }}
---
{{ include "allowBinding" (dict "name" "template-priority" "action" "Warn") }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
{{- /* Likewise once with each StorageClass, for a claim's template that names none. */}}
{{- $claims := printf "(dyn(object).spec.?volumeClaimTemplates.orValue([]) + %s.?volumes.orValue([]).filter(volume, has(volume.ephemeral)).map(volume, volume.ephemeral.volumeClaimTemplate))" (include "templateSpec" .) }}
{{ include "allowPolicy" (dict "root" . "name" "template-storage" "failurePolicy" "Ignore") }}
    {{ include "workloads" (dict "only" (printf "%s.exists(claim, size(%s) == 0)" $claims (include "storageClassesOf" "claim"))) | indent 2 | trim }}
  {{- include "allowLists" (dict "storageClasses" "storage-classes") | indent 2 }}
  - name: refusedClasses
    expression: >-
      {{ include "isOpen" "storage-classes" }} || params.metadata.name in variables.storageClasses
      || !['storageclass.kubernetes.io/is-default-class', 'storageclass.beta.kubernetes.io/is-default-class']
      .exists(key, params.metadata.?annotations[?key].orValue('') == 'true') ? [] : [params.metadata.name]
  paramKind: {apiVersion: storage.k8s.io/v1, kind: StorageClass}
  validations:
  {{- include "refusal" (dict "key" "storageClasses" "what" "default storage class" "refused" "refusedClasses") | nindent 2 }}
---
{{ include "allowBinding" (dict "name" "template-storage" "action" "Warn") }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- if not $filled }}
---
{{- /* Kubernetes refuses such a pod before any validating policy sees it, in words that do not mention the defaults. */}}
{{ include "allowPolicy" (dict "root" . "name" "template-requests" "failurePolicy" "Ignore") }}
    {{ include "workloads" (dict "only" (printf "has(%s.resources)" (include "templateSpec" .))) | indent 2 | trim }}
  - name: defaults
    expression: params.spec.limits[0].?defaultRequest.orValue({})
  {{- /* Kubernetes 1.30 cannot compile this with optMap. */}}
  - name: exceeded
    expression: >-
      variables.defaults.filter(name, [variables.spec.resources.?requests[?name].or(variables.spec.resources.?limits[?name]).orValue('')]
      .exists(whole, whole != '' &&
      variables.spec.containers.map(container, quantity(container.?resources.?requests[?name].or(container.?resources.?limits[?name])
      .orValue(variables.defaults[name])).asApproximateFloat()).sum() > quantity(whole).asApproximateFloat() * 1.000001))
  paramKind: {apiVersion: v1, kind: LimitRange}
  validations:
  - expression: size(variables.exceeded) == 0
    messageExpression: >-
      size(variables.exceeded) == 0 ? '' : 'defaultRequests: each container with no request of ' + variables.exceeded[0] + ' is given '
      + variables.defaults[variables.exceeded[0]] + ', which is more in all than the pod has; give each a request of its own, which may be 0'
---
{{ include "allowBinding" (dict "name" "template-requests" "action" "Warn") }}
  paramRef: {name: slate, parameterNotFoundAction: Allow}
{{- end }}
