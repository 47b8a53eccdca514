{{- /* The addresses among `variables.newAddresses` that are neither old nor allowed. Only "*" allows one that is no IP address. */}}
{{- define "refusedAddresses" -}}
- name: ranges
  expression: >-
    {{ include "setting" "address-ranges" }}.split(',').map(range, range.split('-')).filter(ends, size(ends) == 2)
# Kubernetes 1.30 has no functions on addresses, so each becomes text of a fixed width, as the ranges are.
- name: refusedAddresses
  expression: >-
    {{ include "isOpen" "external-ips" }} ? [] : variables.newAddresses.filter(address, address != '' && !(address in dyn(variables.oldAddresses)) && ![
    address.matches('^(0|[1-9][0-9]{0,2})([.](0|[1-9][0-9]{0,2})){3}$')
    ? '4' + address.split('.').map(octet, '000'.substring(size(octet)) + octet).join('')
    : address.matches('^[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}$')
    ? [address.lowerAscii().split('::').map(half, half == '' ? '' : half.split(':').map(part, '0000'.substring(size(part)) + part).join(''))]
    .map(halves, '6' + halves.join('{{ repeat 32 "0" }}'.substring(size(halves.join('')))))[0]
    : ''].exists(sortable, variables.ranges.exists(ends, size(sortable) == size(ends[0]) && ends[0] <= sortable && sortable <= ends[1])))
{{- end }}

{{- /* The hosts and addresses that tenants may answer for. These outlive the release too. */}}
{{ include "allowPolicy" (dict "root" . "name" "ingresses") }}
    - {apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [ingresses]}
  variables:
  {{- include "allowLists" (dict "classes" "ingress-classes") | indent 2 }}
  {{- range $age, $ingress := dict "new" "object" "old" "oldObject" }}
  - name: {{ $age }}Classes
    expression: >-
      [{{ $ingress }}.spec.?ingressClassName, {{ $ingress }}.metadata.?annotations[?'kubernetes.io/ingress.class']]
      .filter(class, class.hasValue()).map(class, class.value())
  # A rule with no host, and a default backend, answer for every host.
  - name: {{ $age }}Hosts
    expression: >-
      {{ $ingress }} == null || oldObject != null && object.spec == oldObject.spec ? []
      : {{ $ingress }}.spec.?rules.orValue([]).map(rule, rule.?host.orValue('')) + (has({{ $ingress }}.spec.defaultBackend) ? [''] : [])
      + {{ $ingress }}.spec.?tls.orValue([]).map(tls, tls.?hosts.orValue([]).join(',')).join(',').split(',').filter(host, host != '')
  {{- end }}
  - name: refusedClasses
    expression: >-
      {{ include "isOpen" "ingress-classes" }} || oldObject != null && variables.newClasses == variables.oldClasses ? []
      : size(variables.newClasses) == 0 ? [''] : variables.newClasses.filter(class, !(class in variables.classes))
  {{- include "refusedHosts" . | nindent 2 }}
  validations:
  {{- include "refusal" (dict "key" "hosts" "what" "host" "refused" "refusedHosts") | nindent 2 }}
  {{- include "refusal" (dict "key" "ingressClasses" "what" "ingress class" "refused" "refusedClasses") | nindent 2 }}
---
{{ include "allowPolicy" (dict "root" . "name" "routes") }}
    - apiGroups: [gateway.networking.k8s.io, gateway.networking.x-k8s.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [httproutes, grpcroutes, tlsroutes, gateways, listenersets, xlistenersets]
  {{- include "specChanges" . | nindent 2 }}
  variables:
  {{- range $age, $route := dict "new" "object" "old" "oldObject" }}
  - name: {{ $age }}Parents
    expression: >-
      {{ $route }} == null || dyn({{ $route }}).spec.?parentRefs.orValue(null) == null ? dyn([]) : dyn({{ $route }}).spec.parentRefs
  {{- end }}
  # In a service mesh, such a route gets only the traffic that is sent to the namespace's own Services.
  - name: isMeshRoute
    expression: >-
      size(variables.newParents) > 0 && variables.newParents.all(parent, parent.?group.orValue(null) in ['', 'core']
      && parent.?kind.orValue(null) == 'Service' && parent.?namespace.orValue(null) in [dyn(null), dyn(request.namespace)])
  # Any other route or listener that names no host takes all that reach it. A route with other parents is judged as a new one.
  {{- range $age, $route := dict "new" "object" "old" "oldObject" }}
  - name: {{ $age }}Hosts
    expression: >-
      {{ if eq $age "old" }}oldObject == null || variables.oldParents != variables.newParents ? [] : {{ end }}!request.kind.kind.endsWith('Route')
      ? dyn({{ $route }}).spec.?listeners.orValue([]).filter(listener, !(listener.protocol in ['TCP', 'UDP']))
      .map(listener, listener.?hostname.orValue(null) == null ? '' : listener.hostname)
      : dyn({{ $route }}).spec.?hostnames.orValue(null) in [dyn(null), dyn([])] ? (variables.isMeshRoute ? [] : [''])
      : dyn({{ $route }}).spec.hostnames
  # Only a Gateway has these. One with no value asks for any free address.
  - name: {{ $age }}Addresses
    expression: >-
      {{ $route }} == null || dyn({{ $route }}).spec.?addresses.orValue(null) == null ? []
      : dyn({{ $route }}).spec.addresses.filter(address, address.?value.orValue(null) != null).map(address, address.value)
  {{- end }}
  {{- include "refusedHosts" . | nindent 2 }}
  {{- include "refusedAddresses" . | nindent 2 }}
  validations:
  {{- include "refusal" (dict "key" "externalIPs" "what" "address" "refused" "refusedAddresses") | nindent 2 }}
  {{- include "refusal" (dict "key" "hosts" "what" "host" "refused" "refusedHosts") | nindent 2 }}
---
{{ include "allowPolicy" (dict "root" . "name" "services") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}
  {{- include "specChanges" . | nindent 2 }}
  variables:
  {{- range $age, $service := dict "new" "object" "old" "oldObject" }}
  - name: {{ $age }}Addresses
    expression: >-
      {{ $service }} == null ? [] : {{ $service }}.spec.?externalIPs.orValue([]) + [{{ $service }}.spec.?loadBalancerIP.orValue('')]
  {{- end }}
  {{- include "refusedAddresses" . | nindent 2 }}
  validations:
  {{- include "refusal" (dict "key" "externalIPs" "what" "address" "refused" "refusedAddresses") | nindent 2 }}
---
{{- /* They would have the site's ingress or load balancer send traffic anywhere (CVE-2021-25740). An older Role may have the right. */}}
{{ include "allowPolicy" (dict "root" . "name" "endpoints") }}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [endpoints]}
    - {apiGroups: [discovery.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [endpointslices]}
  variables:
  - name: verbs
    expression: "request.operation == 'CREATE' ? ['create'] : ['update', 'patch']"
  validations:
  - expression: {{ include "isSites" . }}
    messageExpression: >-
      'only the site may write ' + request.resource.resource + ' in namespace ' + request.namespace + ', and no setting changes that; give the Service a selector'
    reason: Forbidden
{{- range list "ingresses" "routes" "services" "endpoints" }}
---
{{ include "allowBinding" (dict "name" .) }}
{{- end }}
