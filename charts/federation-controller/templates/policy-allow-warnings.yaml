{{- /* A workload is accepted even if its pods will be refused, so whoever applies it is warned. */}}
{{- define "workloads" -}}
  - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets, replicasets]}
  - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers]}
matchConditions:
- name: not-made-by-another-workload
  expression: "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind in ['Deployment', 'CronJob'])"
variables:
- name: spec
  expression: "request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template.spec : dyn(object).spec.template.spec"
{{- end }}

{{- if include "hasPolicies" . }}
{{- $filled := not (empty (include "fillingVersion" .)) }}
{{ include "allowPolicy" (dict "root" . "name" "templates" "failurePolicy" "Ignore") }}
    {{ include "workloads" . | indent 2 | trim }}
  {{- include "podLists" . | nindent 2 }}
  - {name: isNew, expression: "true"}
  - {name: oldContainers, expression: "dyn([])"}
  - {name: oldTolerations, expression: "dyn([])"}
  - {name: isDaemon, expression: request.kind.kind == 'DaemonSet'}
  - name: claims
    expression: dyn(object).spec.?volumeClaimTemplates.orValue([])
  validations:
  {{- include "podRules" (dict "filled" $filled) | nindent 2 }}
---
{{ include "allowBinding" (dict "name" "templates" "action" "Warn") }}
---
{{- /* A template has only the name of its class, so this is evaluated once with each class. */}}
{{ include "allowPolicy" (dict "root" . "name" "template-priority" "failurePolicy" "Ignore") }}
    {{ include "workloads" . | indent 2 | trim }}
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
      : params.?globalDefault.orValue(false) ? params.value <= variables.most
      : params.metadata.name != 'system-node-critical' || 0 <= variables.most
    messageExpression: >-
      {{- include "priorityMessage" . | nindent 6 }}
---
{{ include "allowBinding" (dict "name" "template-priority" "action" "Warn") }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
