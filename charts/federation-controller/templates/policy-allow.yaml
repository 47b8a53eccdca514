{{- /* These outlive the release: uninstalling must not let tenants out. */}}
{{- if include "hasPolicies" . }}
{{ include "allowPolicy" (dict "root" . "name" "pods") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}
  variables:
  {{- include "podLists" . | nindent 2 }}
  - {name: spec, expression: object.spec}
  - {name: isNew, expression: oldObject == null}
  - {name: claims, expression: "[]"}
  - name: oldContainers
    expression: >-
      oldObject == null ? [] : oldObject.spec.containers + oldObject.spec.?initContainers.orValue([]) + oldObject.spec.?ephemeralContainers.orValue([])
  - name: oldTolerations
    expression: "oldObject == null ? [] : oldObject.spec.?tolerations.orValue([])"
  # Every workload's controller may create pods anywhere, so that alone would let a Deployment's template have them.
  - name: isDaemon
    expression: >-
      object.metadata.?ownerReferences.orValue([]).all(owner, !owner.?controller.orValue(false) || owner.kind == 'DaemonSet')
      && authorizer.group('').resource('pods').check('create').allowed()
  validations:
  {{- include "podRules" (dict "filled" false) | nindent 2 }}
  - expression: >-
      !variables.isNew || namespaceObject.metadata.?annotations[?'slateci.io/allow-max-priority']
      .optMap(most, object.spec.?priority.orValue(0) <= int(most)).orValue(true)
    messageExpression: >-
      {{- include "priorityMessage" . | nindent 6 }}
    reason: Forbidden
---
{{ include "allowPolicy" (dict "root" . "name" "claims") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [persistentvolumeclaims]}
  variables:
  {{- include "allowLists" (dict "storageClasses" "storage-classes" "nodes" "nodes") | indent 2 }}
  - name: classes
    expression: >-
      {{ include "storageClassesOf" "object" }}
  - name: oldAnnotations
    expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
  - name: changed
    expression: >-
      object.metadata.?annotations.orValue({}).filter(key, !(key in variables.oldAnnotations) || variables.oldAnnotations[key] != object.metadata.annotations[key])
  validations:
  - expression: >-
      !variables.storageClasses.hasValue() || oldObject != null && variables.classes == {{ include "storageClassesOf" "oldObject" }}
      || size(variables.classes) > 0 && variables.classes.all(class, class in variables.storageClasses.value())
    messageExpression: >-
      'allow.storageClasses: set storageClassName to one of these: ' + {{ include "allowed" "storage-classes" }}
    reason: Forbidden
  # A claim that says it is bound already gets the volume that it names, whatever that volume's class.
  - expression: >-
      !variables.storageClasses.hasValue() || !('pv.kubernetes.io/bind-completed' in variables.changed)
      || authorizer.group('').resource('persistentvolumes').check('update').allowed()
    message: "allow.storageClasses: only Kubernetes may say that a claim is bound; remove the annotation pv.kubernetes.io/bind-completed"
    reason: Forbidden
  - expression: >-
      !variables.nodes.hasValue() || !('volume.kubernetes.io/selected-node' in variables.changed)
      || authorizer.group('').resource('pods').subresource('binding').check('create').allowed()
    message: "allow.nodes: only the scheduler may choose a volume's node; remove the annotation volume.kubernetes.io/selected-node"
    reason: Forbidden
---
{{ include "allowPolicy" (dict "root" . "name" "ingresses") }}
    - {apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [ingresses]}
  variables:
  {{- include "allowLists" (dict "classes" "ingress-classes" "hosts" "hosts") | indent 2 }}
  {{- range $age, $ingress := dict "new" "object" "old" "oldObject" }}
  - name: {{ $age }}Classes
    expression: >-
      [{{ $ingress }}.spec.?ingressClassName, {{ $ingress }}.metadata.?annotations[?'kubernetes.io/ingress.class']]
      .filter(class, class.hasValue()).map(class, class.value())
  # A rule with no host, and a default backend, answer for every host.
  - name: {{ $age }}Hosts
    expression: >-
      {{ $ingress }} == null ? [] : {{ $ingress }}.spec.?rules.orValue([]).map(rule, [rule.?host.orValue('')])
      + {{ $ingress }}.spec.?tls.orValue([]).map(tls, tls.?hosts.orValue([])) + (has({{ $ingress }}.spec.defaultBackend) ? [['']] : [])
  {{- end }}
  validations:
  - expression: >-
      !variables.classes.hasValue() || oldObject != null && variables.newClasses == variables.oldClasses
      || size(variables.newClasses) > 0 && variables.newClasses.all(class, class in variables.classes.value())
    messageExpression: >-
      'allow.ingressClasses: set ingressClassName to one of these: ' + {{ include "allowed" "ingress-classes" }}
    reason: Forbidden
  - expression: >-
      !variables.hosts.hasValue() || variables.newHosts.all(hosts, hosts.all(host,
      variables.hosts.value().exists(domain, host == domain || host.endsWith('.' + domain)) || variables.oldHosts.exists(old, host in old)))
    messageExpression: >-
      'allow.hosts: use no defaultBackend, and give every rule a host at or under one of these: ' + {{ include "allowed" "hosts" }}
    reason: Forbidden
---
{{ include "allowPolicy" (dict "root" . "name" "services") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}
  variables:
  {{- include "allowLists" (dict "ranges" "address-ranges") | indent 2 }}
  - name: added
    expression: >-
      (object.spec.?externalIPs.orValue([]) + [object.spec.?loadBalancerIP.orValue('')]).filter(address, address != '' &&
      (oldObject == null || !(address in oldObject.spec.?externalIPs.orValue([]) + [oldObject.spec.?loadBalancerIP.orValue('')])))
  # Kubernetes 1.30 has no functions on addresses, so each becomes text of a fixed width, as the ranges are.
  - name: sortable
    expression: >-
      variables.added.map(address,
      address.matches('^(0|[1-9][0-9]{0,2})([.](0|[1-9][0-9]{0,2})){3}$')
      ? '4' + address.split('.').map(octet, '000'.substring(size(octet)) + octet).join('')
      : address.matches('^[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}$')
      ? [address.lowerAscii().split('::').map(half, half == '' ? '' : half.split(':').map(part, '0000'.substring(size(part)) + part).join(''))]
      .map(halves, '6' + halves.join('{{ repeat 32 "0" }}'.substring(size(halves.join('')))))[0]
      : '')
  validations:
  - expression: >-
      !variables.ranges.hasValue() || variables.sortable.all(address, variables.ranges.value().exists(range,
      size(address) == size(range.split('-')[0]) && range.split('-')[0] <= address && address <= range.split('-')[1]))
    messageExpression: >-
      'allow.externalIPs: externalIPs and loadBalancerIP may have only these; remove the others: ' + {{ include "allowed" "external-ips" }}
    reason: Forbidden
---
{{- /* The chart's roles give tenants none of these, but a site's own may. */}}
{{ include "allowPolicy" (dict "root" . "name" "subresources") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [bindings, pods/binding]}
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [services/status]}
  variables:
  - name: isPlacement
    expression: request.operation == 'CREATE'
  validations:
  - expression: >-
      !(variables.isPlacement ? ['nodes', 'tolerations'] : ['external-ips']).exists(key, ('slateci.io/allow-' + key) in namespaceObject.metadata.?annotations.orValue({}))
      || (variables.isPlacement ? ['create'] : ['update', 'patch']).exists(verb,
      authorizer.group('').resource(request.resource.resource).subresource(request.?subResource.orValue('')).check(verb).allowed())
    messageExpression: >-
      variables.isPlacement ? 'allow.nodes: only a scheduler of the site may bind a pod to a node'
      : 'allow.externalIPs: only the site may give a Service its address'
    reason: Forbidden
{{- range list "pods" "claims" "ingresses" "services" "subresources" }}
---
{{ include "allowBinding" (dict "name" .) }}
{{- end }}
{{- end }}
