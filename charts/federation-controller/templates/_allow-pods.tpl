{{/*
What `allow` asks of a pod's spec, for pods and for workloads' templates. The policy gives these variables:

  spec, isNew
  oldSpec     that of the pod before an update, or {}
  newKeys     the keys of the annotations that are new or changed
  isDaemon    whether Kubernetes makes the pod for a DaemonSet. A message cannot use it, having no authorizer
  isBySite    whether the site updates a pod that exists. A message cannot use this either
  claims      a StatefulSet's templates
*/}}

{{- define "containersOf" -}}
({{ . }}.?containers.orValue([]) + {{ . }}.?initContainers.orValue([]) + {{ . }}.?ephemeralContainers.orValue([]))
{{- end }}

{{- define "isDaemonsToleration" -}}
(toleration.?key.orValue('') in ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'] && toleration.?effect.orValue('') == 'NoExecute'
|| toleration.?key.orValue('').matches('^node[.]kubernetes[.]io/((disk|pid)-pressure|unschedulable|network-unavailable)$') && toleration.?effect.orValue('') == 'NoSchedule')
{{- end }}

{{/* The vendors' container runtimes give a container the devices that these name, whatever the pod has asked for. */}}
{{- define "deviceVariables" -}}
['NVIDIA_VISIBLE_DEVICES', 'NVIDIA_IMEX_CHANNELS', 'NVIDIA_MIG_CONFIG_DEVICES', 'NVIDIA_MIG_MONITOR_DEVICES', 'AMD_VISIBLE_DEVICES', 'HABANA_VISIBLE_DEVICES']
{{- end }}

{{/* So do annotations of the Container Device Interface. NVIDIA's have a prefix before this. */}}
{{- define "isDeviceAnnotation" -}}
{{ . }}.contains('cdi.k8s.io/')
{{- end }}

{{- define "podVariables" -}}
{{ include "allowLists" (dict "nodes" "nodes" "taints" "tolerations" "registries" "registries" "storageClasses" "storage-classes" "volumeTypes" "volume-types" "devices" "devices" "runtimeClasses" "runtime-classes" "attributesClasses" "volume-attributes-classes" "classTolerations" "class-tolerations") | trim }}
# Charts often ask for 0 of a device, which is none. Kubernetes 1.30 flattens lists only by way of text.
- name: askedDevices
  expression: >-
    {{ include "containersOf" "variables.spec" }}.map(container,
    [container.?resources.?limits.orValue({}), container.?resources.?requests.orValue({})]
    .map(amounts, amounts.filter(name, name.contains('/') && amounts[name] != '0').join(',')).join(','))
    .join(',').split(',').filter(name, name != '')
- name: isSpare
  expression: variables.isNew && variables.spec.?priorityClassName.orValue('') == 'federation-spare'
- name: refusedDevices
  expression: >-
    !variables.isNew || variables.isSpare || {{ include "isOpen" "devices" }} ? [] : variables.askedDevices.filter(name, !(name in variables.devices)
    && !(name.startsWith('deviceclass.resource.kubernetes.io/') && name.split('/')[1] + '.deviceclass.resource.k8s.io/devices' in variables.devices))
- name: spareResources
  expression: namespaceObject.metadata.?annotations[?'slateci.io/allow-spare'].orValue('').split(',')
- name: spareRefusal
  expression: >-
    !('pods' in variables.spareResources) ? 'no spare pod can start in namespace ' + request.namespace + ' until the site sets spare for it, nor outside its term, nor while the default PriorityClass would not preempt it'
    : size(variables.spec.?resourceClaims.orValue([])) > 0 ? 'a spare pod cannot have a ResourceClaim, since the scheduler preempts nobody for one'
    : variables.spec.?terminationGracePeriodSeconds.orValue(30) > 120 ? 'a spare pod must stop within 120 s; lower its terminationGracePeriodSeconds'
    : variables.askedDevices.all(name, name in variables.spareResources) ? ''
    : 'the device ' + strings.quote(variables.askedDevices.filter(name, !(name in variables.spareResources))[0])
    + ' is refused for spare pods in namespace ' + request.namespace + ' until the site names it in spare; one that a DeviceClass backs cannot be spare'
- name: deviceDomains
  expression: variables.askedDevices.map(name, name.split('/')[0])
- name: unlistedTolerations
  expression: >-
    variables.spec.?tolerations.orValue([]).filter(toleration, !(
    has(toleration.tolerationSeconds) && toleration.?key.orValue('') in ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable']
    || toleration.?key.orValue('') == 'node.kubernetes.io/memory-pressure' && toleration.?effect.orValue('') == 'NoSchedule'
    || toleration in dyn(variables.oldSpec.?tolerations.orValue([]))
    || {{ include "isOpen" "tolerations" }} || toleration.?key.orValue('') in variables.taints
    || toleration.?key.orValue('').contains('/') && toleration.key.split('/')[0] in dyn(variables.deviceDomains)
    || has(variables.spec.runtimeClassName) && variables.spec.runtimeClassName + ':' + toleration.?key.orValue('')
    + (toleration.?operator.orValue('') in ['', 'Equal'] ? ':Equal:' : ':' + toleration.operator + ':')
    + toleration.?value.orValue('') + ':' + toleration.?effect.orValue('') in dyn(variables.classTolerations)))
- name: refusedTaints
  expression: >-
    variables.unlistedTolerations.filter(toleration, !{{ include "isDaemonsToleration" . | nindent 4 | trim }})
    .map(toleration, toleration.?key.orValue(''))
- name: oldImages
  expression: >-
    {{ include "containersOf" "variables.oldSpec" }}.map(container, container.name + ' ' + container.?image.orValue(''))
- name: newImages
  expression: >-
    {{ include "containersOf" "variables.spec" }}
    .filter(container, has(container.image) && !(container.name + ' ' + container.image in dyn(variables.oldImages))).map(container, container.image)
    + variables.spec.?volumes.orValue([]).filter(volume, variables.isNew && volume.?image.?reference.hasValue()).map(volume, volume.image.reference)
# An update can change no container's variables, but it can add an ephemeral container.
- name: deviceBypasses
  expression: >-
    {{ include "isOpen" "devices" }} ? [] : (variables.isNew ? {{ include "containersOf" "variables.spec" }}
    : variables.spec.?ephemeralContainers.orValue([]).filter(container, !(container.name + ' ' + container.image in dyn(variables.oldImages))))
    .map(container, container.?env.orValue([])
    .filter(entry, entry.name in {{ include "deviceVariables" . }}
    && (has(entry.valueFrom) || !(entry.?value.orValue('') in ['', 'none', 'void'])))
    .map(entry, 'the variable ' + entry.name + ' of container ' + container.name)).filter(found, size(found) > 0).map(found, found[0])
    + variables.newKeys.filter(key, {{ include "isDeviceAnnotation" "key" }}).map(key, 'the annotation ' + key)
- name: refusedImages
  expression: >-
    {{ include "isOpen" "registries" }} ? [] : variables.newImages
    .map(image, image.matches('^([^/]*[.:A-Z][^/]*|localhost)/') ? image.split('/')[0].lowerAscii() + image.substring(image.indexOf('/')) : 'docker.io/' + image)
    .map(image, image.startsWith('index.docker.io/') ? image.substring(6) : image)
    .map(image, image.matches('^docker[.]io/[^/]*$') ? 'docker.io/library/' + image.substring(10) : image)
    .filter(image, image.contains('/..') || !variables.registries.exists(registry, image == registry || image.startsWith(registry + '/')
    || registry.contains('/') && (image.startsWith(registry + ':') || image.startsWith(registry + '@'))))
# These are the types of the pod security level `restricted`.
- name: refusedVolumeTypes
  expression: >-
    !variables.isNew ? [] : variables.spec.?volumes.orValue([]).filter(volume, !(
    {{- range list "projected" "configMap" "secret" "emptyDir" "persistentVolumeClaim" "downwardAPI" "ephemeral" "csi" }}
    has(volume.{{ . }}) ||
    {{- end }}
    has(dyn(volume).image) || {{ include "isOpen" "volume-types" }}))
    .map(volume, dyn(volume).filter(field, field != 'name').join(',')).filter(kind, !(kind in variables.volumeTypes))
- name: refusedRuntimeClasses
  expression: >-
    !variables.isNew || !has(variables.spec.runtimeClassName) || {{ include "isOpen" "runtime-classes" }} ? []
    : [variables.spec.runtimeClassName].filter(class, !(class in variables.runtimeClasses))
# The scheduler holds other namespaces' pods to a term that selects them, on nodes that were never lent too.
- name: foreignAffinities
  expression: >-
    !variables.isNew || !has(variables.spec.affinity) || {{ include "setting" "cross-namespace-affinity" }} == 'true' ? []
    : ['podAffinity', 'podAntiAffinity'].filter(kind, (variables.spec.affinity[?kind].?requiredDuringSchedulingIgnoredDuringExecution.orValue([])
    + variables.spec.affinity[?kind].?preferredDuringSchedulingIgnoredDuringExecution.orValue([]).map(weighted, weighted.podAffinityTerm))
    .exists(term, term.?namespaces.orValue([]).exists(name, name != request.namespace)
    || has(term.namespaceSelector) && term.namespaceSelector.?matchLabels[?'kubernetes.io/metadata.name'].orValue('') != request.namespace))
# The kubelet would connect to that host from the node, past every NetworkPolicy. The level `baseline` forbids it only from Kubernetes 1.34.
- name: probingContainers
  expression: >-
    !variables.isNew || namespaceObject.metadata.labels[?'pod-security.kubernetes.io/enforce'].orValue('') == 'privileged' ? []
    : {{ include "containersOf" "variables.spec" }}.filter(container,
    [container.?livenessProbe, container.?readinessProbe, container.?startupProbe, container.?lifecycle.?postStart, container.?lifecycle.?preStop]
    .exists(handler, handler.?httpGet.?host.hasValue() || handler.?tcpSocket.?host.hasValue())).map(container, container.name)
- name: claimTemplates
  expression: >-
    !variables.isNew ? []
    : variables.spec.?volumes.orValue([]).filter(volume, has(volume.ephemeral)).map(volume, volume.ephemeral.volumeClaimTemplate) + variables.claims
- name: refusedStorageClasses
  expression: >-
    variables.claimTemplates.map(claim, {{ include "storageClassesOf" "claim" }}
    .filter(class, !({{ include "isOpen" "storage-classes" }} || class in variables.storageClasses))).filter(classes, size(classes) > 0).map(classes, classes[0])
- name: refusedAttributesClasses
  expression: >-
    variables.claimTemplates.map(claim, claim.?spec.?volumeAttributesClassName.orValue(''))
    .filter(class, !(class == '' || {{ include "isOpen" "volume-attributes-classes" }} || class in variables.attributesClasses))
{{- end }}

{{/* `.isFilled` is an expression: whether a label that the selector lacks is yet to be filled in. */}}
{{- define "podRules" -}}
- expression: >-
    !variables.isNew || {{ include "isOpen" "nodes" }} || variables.nodes.all(pair,
    variables.spec.?nodeSelector[?pair.split('=')[0]].orValue({{ .isFilled }} ? pair.split('=')[1] : '=') == pair.split('=')[1])
  messageExpression: >-
    'allow.nodes: the site lends only some nodes to namespace ' + request.namespace + '; put these labels in nodeSelector: [' + {{ include "setting" "nodes" }} + ']'
  reason: Forbidden
- expression: >-
    !variables.isNew || variables.spec.?nodeName.orValue('') == '' || {{ include "mayChooseNodes" . }}
  messageExpression: >-
    {{ include "setting" "nodes" }} in ['*', '']
    ? 'allow.tolerations: a pod that names its own node is refused in namespace ' + request.namespace + ' until the site adds "*" to that list'
    : 'allow.nodes: the site lends only some nodes to namespace ' + request.namespace + ', so a pod may not name its own; remove nodeName'
  reason: Forbidden
{{ include "deviceRefusal" . }}
- expression: size(variables.deviceBypasses) == 0
  messageExpression: >-
    size(variables.deviceBypasses) == 0 ? '' : 'allow.devices: ' + variables.deviceBypasses[0] + ' is refused in namespace ' + request.namespace
    + ', since it takes devices that no quota counts; remove it, and ask for devices in resources.limits or with a ResourceClaim'
  reason: Forbidden
- expression: "!variables.isSpare || variables.spareRefusal == ''"
  messageExpression: "variables.isSpare ? 'spare: ' + variables.spareRefusal : ''"
  reason: Forbidden
{{ include "refusal" (dict "key" "tolerations" "what" "toleration key" "refused" "refusedTaints" "unless" "variables.isBySite") }}
- expression: size(variables.unlistedTolerations) == 0 || variables.isBySite || variables.isDaemon
  messageExpression: >-
    size(variables.unlistedTolerations) == 0 ? '' : 'allow.tolerations: this toleration of ' + strings.quote(variables.unlistedTolerations[0].?key.orValue(''))
    + ' is refused in namespace ' + request.namespace + ', outside a DaemonSet, until the site adds its key to that list'
  reason: Forbidden
- expression: size(variables.foreignAffinities) == 0
  messageExpression: >-
    size(variables.foreignAffinities) == 0 ? '' : 'allow.crossNamespaceAffinity: a ' + variables.foreignAffinities[0]
    + ' that reaches other namespaces is refused in namespace ' + request.namespace
    + ' until the site sets that to true; remove namespaces and namespaceSelector from its terms'
  reason: Forbidden
- expression: size(variables.probingContainers) == 0
  messageExpression: >-
    size(variables.probingContainers) == 0 ? '' : 'podSecurity: a probe or hook of container ' + variables.probingContainers[0]
    + ' names a host, which is refused in namespace ' + request.namespace + ' until the site sets that to privileged; remove host'
  reason: Forbidden
- expression: >-
    variables.claimTemplates.all(claim, !claim.?metadata.?annotations[?'volume.kubernetes.io/selected-node'].hasValue()) || {{ include "mayChooseNodes" . }}
  message: {{ include "selectedNodeMessage" . }}
  reason: Forbidden
{{ include "refusal" (dict "key" "registries" "what" "image" "refused" "refusedImages") }}
{{ include "refusal" (dict "key" "volumeTypes" "what" "volume type" "refused" "refusedVolumeTypes") }}
{{ include "refusal" (dict "key" "runtimeClasses" "what" "RuntimeClass" "refused" "refusedRuntimeClasses") }}
{{ include "refusal" (dict "key" "storageClasses" "what" "storage class" "refused" "refusedStorageClasses") }}
{{ include "refusal" (dict "key" "volumeAttributesClasses" "what" "VolumeAttributesClass" "refused" "refusedAttributesClasses") }}
{{- end }}
