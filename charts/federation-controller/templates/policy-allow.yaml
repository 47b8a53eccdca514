{{- /* These outlive the release: uninstalling must not let tenants out. */}}
{{ include "allowPolicy" (dict "root" . "name" "pods") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}
  matchConditions:
  - name: concerned
    expression: >-
      oldObject == null || object.spec != oldObject.spec
      || object.metadata.?annotations.orValue({}).exists(key, {{ include "isDeviceAnnotation" "key" }})
  variables:
  - {name: spec, expression: object.spec}
  - {name: isNew, expression: oldObject == null}
  - {name: oldSpec, expression: "oldObject == null ? dyn({}) : dyn(oldObject.spec)"}
  - name: newKeys
    expression: >-
      object.metadata.?annotations.orValue({}).filter(key, oldObject == null || oldObject.metadata.?annotations[?key] != object.metadata.annotations[?key])
  - {name: claims, expression: "dyn([])"}
  # Every workload's controller may create pods anywhere, so that alone would let a Deployment's template have them.
  - name: isDaemon
    expression: >-
      object.metadata.?ownerReferences.orValue([]).all(owner, !owner.?controller.orValue(false) || owner.kind == 'DaemonSet')
      && authorizer.group('').resource('pods').check('create').allowed()
  # Who creates a pod says nothing, since Kubernetes' own controllers create those of tenants' workloads.
  - name: verbs
    expression: "['update', 'patch']"
  - name: isBySite
    expression: oldObject != null && {{ include "isSites" . }}
  {{- include "podVariables" . | nindent 2 }}
  validations:
  {{- include "podRules" (dict "isFilled" "false") | nindent 2 }}
  # A new default class must not stop every pod until the controller has seen it.
  - expression: >-
      !variables.isNew || {{ include "isOpen" "max-priority" }} || object.spec.?priority.orValue(0) <= int({{ include "setting" "max-priority" }})
      || 'slateci.io/allow-default-priority' in namespaceObject.metadata.annotations && {{ include "namesNoClass" . | nindent 6 | trim }}
    messageExpression: >-
      {{- include "priorityMessage" . | nindent 6 }}
    reason: Forbidden
---
{{- /*
A DaemonSet's controller picks nodes by the template, before the lent nodes' labels are filled in. A pod for another node
would wait for ever. This is evaluated once with each node, so its binding selects only such pods.
*/}}
{{ include "allowPolicy" (dict "root" . "name" "daemons") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    # A policy whose parameters cannot be found refuses all that it matches itself, whatever its binding selects.
    namespaceSelector:
      matchLabels: {slateci.io/fill: "true"}
  paramKind: {apiVersion: v1, kind: Node}
  matchConditions:
  - name: for-this-node
    expression: >-
      object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
      .exists(term, term.?matchFields.orValue([]).exists(field, field.operator == 'In' && params.metadata.name in field.values))
  variables:
  {{- include "allowLists" (dict "nodes" "nodes") | indent 2 }}
  validations:
  - expression: >-
      {{ include "isOpen" "nodes" }} || variables.nodes.all(pair, params.metadata.?labels[?pair.split('=')[0]].orValue('=') == pair.split('=')[1])
    messageExpression: >-
      'allow.nodes: the site does not lend node ' + params.metadata.name + ' to namespace ' + request.namespace
      + '; put these labels in the nodeSelector of the DaemonSet: [' + {{ include "setting" "nodes" }} + ']'
    reason: Forbidden
---
{{ include "allowBinding" (dict "name" "daemons" "label" "fill") }}
    objectSelector:
      matchExpressions:
      - {key: pod-template-generation, operator: Exists}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
{{ include "allowPolicy" (dict "root" . "name" "claims") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [persistentvolumeclaims]}
  variables:
  {{- include "allowLists" (dict "storageClasses" "storage-classes" "attributesClasses" "volume-attributes-classes") | indent 2 }}
  - name: classes
    expression: >-
      {{ include "storageClassesOf" "object" }}
  - name: refusedClasses
    expression: >-
      {{ include "isOpen" "storage-classes" }} || oldObject != null && variables.classes == {{ include "storageClassesOf" "oldObject" }} ? []
      : size(variables.classes) == 0 ? [''] : variables.classes.filter(class, !(class in variables.storageClasses))
  - name: refusedAttributesClasses
    expression: >-
      [object.spec.?volumeAttributesClassName.orValue('')].filter(class, !(class == '' || {{ include "isOpen" "volume-attributes-classes" }}
      || class in variables.attributesClasses || oldObject != null && class == oldObject.spec.?volumeAttributesClassName.orValue('')))
  - name: changed
    expression: >-
      ['pv.kubernetes.io/bind-completed', 'volume.kubernetes.io/selected-node'].filter(key, object.metadata.?annotations[?key].hasValue()
      && (oldObject == null || oldObject.metadata.?annotations[?key] != object.metadata.?annotations[?key]))
  validations:
  {{- include "refusal" (dict "key" "storageClasses" "what" "storage class" "refused" "refusedClasses") | nindent 2 }}
  {{- include "refusal" (dict "key" "volumeAttributesClasses" "what" "VolumeAttributesClass" "refused" "refusedAttributesClasses") | nindent 2 }}
  # A claim that says it is bound already gets the volume that it names, whatever that volume's class.
  - expression: >-
      {{ include "isOpen" "storage-classes" }} || !('pv.kubernetes.io/bind-completed' in variables.changed)
      || authorizer.group('').resource('persistentvolumes').check('update').allowed()
    message: "allow.storageClasses: only Kubernetes may say that a claim is bound; remove the annotation pv.kubernetes.io/bind-completed"
    reason: Forbidden
  # A volume populator copies the scheduler's choice to a claim of its own, and is known by its right to change volumes.
  - expression: >-
      !('volume.kubernetes.io/selected-node' in variables.changed) || {{ include "mayChooseNodes" . }}
      || authorizer.group('').resource('pods').subresource('binding').check('create').allowed()
      || authorizer.group('').resource('persistentvolumes').check('patch').allowed()
    message: {{ include "selectedNodeMessage" . }}
    reason: Forbidden
---
{{- /* The scheduler's own claims stand for extended resources, which were judged in the pod and are metered there. */}}
{{ include "allowPolicy" (dict "root" . "name" "devices") }}
    - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [resourceclaims, resourceclaimtemplates]}
  matchConditions:
  - name: not-the-schedulers
    expression: >-
      !object.metadata.?annotations[?'resource.kubernetes.io/extended-resource-claim'].hasValue()
      || !authorizer.group('').resource('pods').subresource('binding').check('create').allowed()
  variables:
  {{- include "allowLists" (dict "devices" "devices" "taints" "tolerations") | indent 2 }}
  - name: spec
    expression: "request.kind.kind == 'ResourceClaim' ? dyn(object).spec : dyn(object).spec.spec"
  # For each request, the ways in which it can be met. Before Kubernetes 1.34 a request is such a way itself. A spec cannot change.
  - name: requests
    expression: >-
      oldObject != null ? [] : variables.spec.?devices.?requests.orValue([])
      .map(asked, [asked, asked.?exactly.orValue({})] + asked.?firstAvailable.orValue([]))
  - name: refusedTaints
    expression: >-
      {{ include "isOpen" "tolerations" }} ? [] : variables.requests.map(ways, ways
      .map(way, way.?tolerations.orValue([]).map(toleration, toleration.?key.orValue('')).filter(key, !(key in dyn(variables.taints))))
      .filter(keys, size(keys) > 0).map(keys, keys[0])).filter(keys, size(keys) > 0).map(keys, keys[0])
  - name: verbs
    expression: "['update', 'patch']"
  - name: refusedDevices
    expression: >-
      {{ include "isOpen" "devices" }} ? [] : variables.requests.map(ways, ways.map(way, way.?deviceClassName.orValue('')).join(','))
      .join(',').split(',').filter(class, class != '').map(class, class + '.deviceclass.resource.k8s.io/devices')
      .filter(name, !(name in variables.devices))
  validations:
  {{- include "deviceRefusal" . | nindent 2 }}
  {{- include "refusal" (dict "key" "tolerations" "what" "toleration key" "refused" "refusedTaints") | nindent 2 }}
  # Once a claim is gone, its quota is free and its devices go to others, though its pod still has them.
  - expression: >-
      oldObject == null || !dyn(oldObject).?status.?allocation.hasValue()
      || !('resource.kubernetes.io/delete-protection' in oldObject.metadata.?finalizers.orValue([]))
      || 'resource.kubernetes.io/delete-protection' in object.metadata.?finalizers.orValue([]) || {{ include "isSites" . }}
    message: "allow.devices: a claim that has devices keeps the finalizer resource.kubernetes.io/delete-protection; delete its pods, and Kubernetes removes that"
    reason: Forbidden
  - expression: >-
      [dyn(object).metadata, dyn(object).spec.?metadata.orValue({})].exists(metadata, metadata.?annotations[?'resource.kubernetes.io/extended-resource-claim'].hasValue())
      == (oldObject != null && oldObject.metadata.?annotations[?'resource.kubernetes.io/extended-resource-claim'].hasValue())
    message: "allow.devices: only the scheduler may write the annotation resource.kubernetes.io/extended-resource-claim"
    reason: Forbidden
---
{{- /* The chart's roles give tenants none of these, but a site's own may. */}}
{{ include "allowPolicy" (dict "root" . "name" "subresources") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [bindings, pods/binding]}
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [services/status]}
  variables:
  - name: isPlacement
    expression: request.operation == 'CREATE'
  - name: verbs
    expression: "variables.isPlacement ? ['create'] : ['update', 'patch']"
  validations:
  - expression: >-
      (variables.isPlacement ? {{ include "mayChooseNodes" . }} : {{ include "isOpen" "external-ips" }})
      || {{ include "isSites" . }}
    messageExpression: >-
      variables.isPlacement ? 'allow.nodes: only a scheduler of the site may bind a pod to a node'
      : 'allow.externalIPs: only the site may give a Service its address'
    reason: Forbidden
{{- range list "pods" "claims" "devices" "subresources" }}
---
{{ include "allowBinding" (dict "name" .) }}
{{- end }}
