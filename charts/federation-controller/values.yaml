# standard: one replica, requests 100m and 256Mi, limits 1 CPU and 512Mi.
# high-availability: two replicas, requests 500m and 512Mi, limits 2 CPUs and 1Gi,
# a PodDisruptionBudget and topology spread.
profile: standard
# These two are laid over the profile.
replicas:
resources: {}

# How many Leases the federations are spread over. One is plain leader election.
shards: 1
# The address at which members reach the API server, for groups' kubeconfigs. Empty: the one in
# kube-public/cluster-info, or else one that works only inside the cluster.
apiServerUrl: ""
# That server's CA in PEM (use --set-file), or "system" if its certificate is a public one. Empty: the cluster's CA.
apiServerCA: ""
# Names the site in kubeconfigs and reports. Empty: the host and port of that server.
siteName: ""

# How people log in, for `kubeconfig GROUP --login`. The API server must trust this issuer already.
login:
  issuerUrl: ""
  # A public client: the kubeconfig has no secret.
  clientId: ""
  # Besides openid, such as email and groups.
  scopes: []

usage:
  # false: the controller has no rights on pods, volume claims or nodes, so it counts no hours and evicts nothing.
  enabled: true
  # By device, the label of nodes that has its model, if that is not RESOURCE.product or RESOURCE.product-name.
  modelLabels: {}

# RBAC rules added to the tenants' roles, for the site's own CRDs. edit includes view, and federation both.
extraRules:
  view: []
  edit: []
  federation: []

logLevel: info  # error, warn, info, debug or trace
logFormat: json  # or text
# An OTLP/HTTP collector, such as http://collector.monitoring:4318. Empty: no traces.
otlpEndpoint: ""
# More environment variables, as in a container: OTEL_ ones, or HTTPS_PROXY.
extraEnv: []

image:
  repository: federation-controller
  # Empty: the chart's version. SLATE's client needs a bare numeric tag.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty: the profile's.
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}

# For the empty namespace federation-controller-probe, if the site demands labels on every namespace.
probeNamespaceLabels: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach the admin port. Empty: every pod in the cluster.
  from: []

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# Cluster specs by name. Neither uninstalling nor removing an entry deletes one.
clusters: {}
