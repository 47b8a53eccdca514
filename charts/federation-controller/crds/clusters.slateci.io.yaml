apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    slateci.io/version: "0.8.0"
  name: clusters.slateci.io
spec:
  group: slateci.io
  names:
    kind: Cluster
    plural: clusters
    singular: cluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.groups
      name: Groups
      type: integer
    - jsonPath: .spec.maxGroups
      name: Max
      type: integer
    - jsonPath: .status.summary
      name: Allocated
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="InTerm")].reason
      name: Term
      priority: 1
      type: string
    - jsonPath: .spec.term.until
      name: Until
      priority: 1
      type: string
    - jsonPath: .status.parkedGroups
      name: Parked
      priority: 1
      type: integer
    - jsonPath: .status.shard
      name: Shard
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: One federation's tenancy at this site. Its system namespace has the same name.
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
            type: object
          spec:
            description: What the site lends to the federation. Every field is optional.
            properties:
              Namespace:
                description: "Output: the system namespace, first written when the federation's token works."
                type: string
              Organization:
                description: "Output: \"slate\" unless already set."
                type: string
              budget:
                additionalProperties:
                  maxItems: 0
                  maxLength: 32
                  maxProperties: 0
                  minimum: 0.0
                  not:
                    enum:
                    - true
                    - false
                    - []
                    - {}
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                  x-kubernetes-preserve-unknown-fields: true
                description: >-
                  A cap on the sum of all groups' quotas. Takes any resource that a ResourceQuota
                  counts.
                maxProperties: 64
                type: object
              credentialTTL:
                description: The life of a group's token, in h, m and s. 168h unless set; 10m at least.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: "must be from 10m to 87600h, in h, m and s: write a week as 168h"
                  rule: >-
                    self.matches('^([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$|^[0-9]{1,6}[.][0-9]{1,6}[hm]$') && self != '' && duration(self) >= duration('10m') && duration(self) <= duration('87600h')
              credentialsRevision:
                description: >-
                  Raising this replaces the federation's token and its groups' tokens, and kills
                  the old ones.
                format: int64
                minimum: 0.0
                type: integer
              deletionPolicy:
                description: "Delete (the default): namespaces go with their owners. Retain: they are parked with their data."
                enum:
                - Delete
                - Retain
                type: string
              groupDefaults:
                description: The policy of every group.
                properties:
                  access:
                    description: |-
                      What the group's kubeconfig can do: None (there is no kubeconfig), View (the default), Edit, or Admin, which
                      adds Roles, RoleBindings and NetworkPolicies.
                    enum:
                    - None
                    - View
                    - Edit
                    - Admin
                    type: string
                  allow:
                    description: |-
                      Nodes, priority, devices, volumes, classes, registries and addresses, enforced by the API server.
                      That of groupDefaults covers the system namespace too.
                    properties:
                      crossNamespaceAffinity:
                        description: >-
                          Whether a pod's affinity or anti-affinity may name other namespaces, and so
                          keep their pods off nodes. Unless set, it may not.
                        type: boolean
                      devices:
                        description: >-
                          Extended resources and DeviceClasses that need no quota. Others are allowed
                          only if the site's budget or quota names them.
                        items:
                          maxLength: 317
                          pattern: >-
                            ^[*]$|^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        maxItems: 64
                        type: array
                      externalIPs:
                        description: >-
                          The addresses or CIDR ranges that Services may have as externalIPs or
                          loadBalancerIP, and Gateways as addresses. Unless set, none.
                        items:
                          maxLength: 43
                          pattern: >-
                            ^[*]$|^((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}(/(3[0-2]|[12]?[0-9]))?|[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?)$
                          type: string
                        maxItems: 64
                        type: array
                      hosts:
                        description: >-
                          The hosts of Ingresses and routes, each with its subdomains. {group} stands for
                          the namespace's name. Unless set, none.
                        items:
                          maxLength: 253
                          pattern: ^[*]$|^([-A-Za-z0-9]|[{]group[}])+([.]([-A-Za-z0-9]|[{]group[}])+)*$
                          type: string
                        maxItems: 64
                        type: array
                      ingressClasses:
                        description: The IngressClasses that Ingresses may have. Unless set, any.
                        items:
                          maxLength: 253
                          pattern: ^[*]$|^[A-Za-z0-9][-A-Za-z0-9_./]*$
                          type: string
                        maxItems: 64
                        type: array
                      maxPriority:
                        description: >-
                          The highest priority that a pod may have. Unless set, that of the cluster's
                          default class, or else 0.
                        format: int32
                        maximum: 2147483647.0
                        minimum: -2147483648.0
                        type: integer
                      nodes:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                        description: >-
                          The labels of the nodes that are lent. Every pod's nodeSelector must have them
                          all. Unless set, every node.
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: >-
                            each key must be a name of at most 63 letters, digits, dashes, dots and
                            underscores, with or without a prefix such as example.org/
                          rule: >-
                            self.all(key,
                            key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                            key.indexOf('/') <= 253)
                      registries:
                        description: "Where images may come from: a registry's host, with or without a path. A short image name means docker.io. Unless set, any."
                        items:
                          maxLength: 253
                          pattern: >-
                            ^[*]$|^(localhost(:[0-9]+)?|[-A-Za-z0-9]+(([.][-A-Za-z0-9]+)+(:[0-9]+)?|:[0-9]+))(/[a-z0-9][-a-z0-9_.]*)*/?$
                          type: string
                        maxItems: 64
                        type: array
                      runtimeClasses:
                        description: The RuntimeClasses that pods may have. Unless set, none.
                        items:
                          maxLength: 253
                          pattern: ^[*]$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        maxItems: 64
                        type: array
                      storageClasses:
                        description: The StorageClasses that claims may have. Unless set, any.
                        items:
                          maxLength: 253
                          pattern: ^[*]$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        maxItems: 64
                        type: array
                      tolerations:
                        description: |-
                          The keys of the taints that pods may tolerate, besides those that Kubernetes adds and those in the domain of a
                          device that the pod asks for. "*" also lets a pod name its node.
                          ResourceClaims may tolerate only these keys.
                        items:
                          maxLength: 317
                          pattern: >-
                            ^[*]$|^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        maxItems: 64
                        type: array
                      volumeAttributesClasses:
                        description: The VolumeAttributesClasses that claims may have. Unless set, none.
                        items:
                          maxLength: 253
                          pattern: ^[*]$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        maxItems: 64
                        type: array
                      volumeTypes:
                        description: "Types of volume, such as nfs, besides those of the pod security level restricted. With podSecurity: privileged, any."
                        items:
                          enum:
                          - "*"
                          - awsElasticBlockStore
                          - azureDisk
                          - azureFile
                          - cephfs
                          - cinder
                          - configMap
                          - csi
                          - downwardAPI
                          - emptyDir
                          - ephemeral
                          - fc
                          - flexVolume
                          - flocker
                          - gcePersistentDisk
                          - gitRepo
                          - glusterfs
                          - hostPath
                          - image
                          - iscsi
                          - nfs
                          - persistentVolumeClaim
                          - photonPersistentDisk
                          - portworxVolume
                          - projected
                          - quobyte
                          - rbd
                          - scaleIO
                          - secret
                          - storageos
                          - vsphereVolume
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                  allowFrom:
                    description: |-
                      Who may connect too. A namespace's name lets its pods in. An address or a CIDR range lets in what comes from no pod,
                      such as a cloud's load balancer.
                    items:
                      maxLength: 63
                      pattern: >-
                        ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|^((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}(/(3[0-2]|[12]?[0-9]))?|[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?)$
                      type: string
                    maxItems: 64
                    type: array
                  defaultPriorityClass:
                    description: >-
                      The PriorityClass of pods that name none. It is filled in where the cluster has
                      MutatingAdmissionPolicies.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  defaultRequests:
                    additionalProperties:
                      maxItems: 0
                      maxLength: 32
                      maxProperties: 0
                      minimum: 0.0
                      not:
                        enum:
                        - true
                        - false
                        - []
                        - {}
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Requests for containers that set none, laid over cpu: 100m and memory: 128Mi; {} means none."
                    maxProperties: 64
                    type: object
                  isolateNetwork:
                    description: |-
                      Unless set, other groups' pods can connect only to published ports. With true, only pods of the group's and the
                      system namespace can connect; with false, all. Needs a CNI that enforces NetworkPolicy.
                    type: boolean
                  memberAccess:
                    description: "The most that one of the group's members can do: None, View, Edit or Admin. Unless set, the same as access."
                    enum:
                    - None
                    - View
                    - Edit
                    - Admin
                    type: string
                  namespaceAnnotations:
                    additionalProperties:
                      maxLength: 2048
                      type: string
                    description: >-
                      Annotations that the namespace has from its creation. Those of groupDefaults
                      cover the system namespace too.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        each key must be a name of at most 63 letters, digits, dashes, dots and
                        underscores, with or without a prefix such as example.org/
                      rule: >-
                        self.all(key,
                        key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                        key.indexOf('/') <= 253)
                    - message: >-
                        keys under slateci.io/ and pod-security.kubernetes.io/,
                        app.kubernetes.io/managed-by and kubernetes.io/metadata.name are reserved; for pod security set
                        podSecurity
                      rule: >-
                        self.all(key,
                        !key.matches('^(([^/]*[.])?slateci[.]io/|pod-security[.]kubernetes[.]io/|app[.]kubernetes[.]io/managed-by$|kubernetes[.]io/metadata[.]name$)'))
                  namespaceLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: >-
                      Labels that the namespace has from its creation. Those of groupDefaults cover
                      the system namespace too.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        each key must be a name of at most 63 letters, digits, dashes, dots and
                        underscores, with or without a prefix such as example.org/
                      rule: >-
                        self.all(key,
                        key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                        key.indexOf('/') <= 253)
                    - message: >-
                        keys under slateci.io/ and pod-security.kubernetes.io/,
                        app.kubernetes.io/managed-by and kubernetes.io/metadata.name are reserved; for pod security set
                        podSecurity
                      rule: >-
                        self.all(key,
                        !key.matches('^(([^/]*[.])?slateci[.]io/|pod-security[.]kubernetes[.]io/|app[.]kubernetes[.]io/managed-by$|kubernetes[.]io/metadata[.]name$)'))
                  outsideTerm:
                    additionalProperties:
                      maxItems: 0
                      maxLength: 32
                      maxProperties: 0
                      minimum: 0.0
                      not:
                        enum:
                        - true
                        - false
                        - []
                        - {}
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                      x-kubernetes-preserve-unknown-fields: true
                    description: |-
                      What a group may have before and after its term, to move its data: such as cpu: 1, memory: 2Gi. pods is 1 unless set.
                      By name it beats that of groupDefaults key by key; {} means nothing.
                    maxProperties: 64
                    type: object
                  podSecurity:
                    description: >-
                      The pod security level to enforce. Unless set it is baseline, or restricted
                      where the API server or the namespace has that already.
                    enum:
                    - privileged
                    - baseline
                    - restricted
                    type: string
                  quota:
                    additionalProperties:
                      maxItems: 0
                      maxLength: 32
                      maxProperties: 0
                      minimum: 0.0
                      not:
                        enum:
                        - true
                        - false
                        - []
                        - {}
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                      x-kubernetes-preserve-unknown-fields: true
                    description: >-
                      In groupDefaults, replaces the built-in quota (32 CPUs, 128Gi, 200 pods); {}
                      means none. By name, fixes the keys that it lists.
                    maxProperties: 64
                    type: object
                  spare:
                    additionalProperties:
                      maxItems: 0
                      maxLength: 32
                      maxProperties: 0
                      minimum: 0.0
                      not:
                        enum:
                        - true
                        - false
                        - []
                        - {}
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                      x-kubernetes-preserve-unknown-fields: true
                    description: |-
                      What pods of the PriorityClass federation-spare may have beyond the quota, until another pod needs it: cpu, memory,
                      pods (200 unless set) and extended resources. By name it beats that of groupDefaults key by key; {} means none.
                    maxProperties: 64
                    type: object
                  suspended:
                    description: >-
                      Takes away all access to the group's namespace and refuses new pods. Deletes
                      nothing.
                    type: boolean
                  term:
                    description: >-
                      When each group's loan starts and ends. By name it beats that of groupDefaults
                      key by key.
                    properties:
                      closed:
                        description: >-
                          Nothing that these windows are about is lent inside them, and the groups keep
                          their bookings. Only the site sets this.
                        items:
                          description: >-
                            The moments that meet all that is set here. Days and times are those of the
                            Cluster's timeZone.
                          properties:
                            days:
                              description: >-
                                The days on which it starts, such as Mon, monday or Mon-Fri. Every day unless
                                set.
                              items:
                                pattern: >-
                                  (?i)^(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day)(-(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day))?$
                                type: string
                              maxItems: 7
                              type: array
                            end:
                              description: >-
                                The time of day at which it ends, on the next day if that is not after the
                                start. It is 24:00 unless set.
                              pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                              type: string
                            from:
                              description: The first day (2027-03-02), or an RFC 3339 time.
                              maxLength: 40
                              pattern: >-
                                ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                              type: string
                            reason:
                              description: What the groups are told of a closure.
                              maxLength: 100
                              type: string
                            resources:
                              description: >-
                                What it is about, such as nvidia.com/gpu. Unless set, that is pods and all that
                                they request.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 8
                              type: array
                            start:
                              description: "The time of day at which it starts, in quotes: \"18:00\". It is 00:00 unless set."
                              pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                              type: string
                            until:
                              description: The last day, or an RFC 3339 time.
                              maxLength: 40
                              pattern: >-
                                ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                              type: string
                          type: object
                        maxItems: 64
                        type: array
                      countFrom:
                        description: >-
                          The first day whose use counts, in UTC (2027-01-01), or an RFC 3339 time.
                          Unless set, all that is recorded does.
                        maxLength: 40
                        type: string
                        x-kubernetes-validations:
                        - messageExpression: >-
                            self + ' must be a day in the form 2027-06-30 that exists, or a time in the
                            form 2027-06-30T17:00:00Z'
                          rule: >-
                            self.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$')
                      from:
                        description: >-
                          The first day (2027-02-01) in the Cluster's timeZone, or an RFC 3339 time.
                          Until then the hardware is booked, and no pod can start.
                        maxLength: 40
                        type: string
                        x-kubernetes-validations:
                        - messageExpression: >-
                            self + ' must be a day in the form 2027-06-30 that exists, or a time in the
                            form 2027-06-30T17:00:00Z'
                          rule: >-
                            self.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$')
                      hours:
                        additionalProperties:
                          maxItems: 0
                          maxLength: 32
                          maxProperties: 0
                          minimum: 0.0
                          not:
                            enum:
                            - true
                            - false
                            - []
                            - {}
                          pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Cores, GiB or devices, times hours: of cpu, memory, or a resource such as nvidia.com/gpu."
                        maxProperties: 64
                        type: object
                      open:
                        description: >-
                          A resource that any of these windows is about is lent only inside those that
                          are about it.
                        items:
                          description: >-
                            The moments that meet all that is set here. Days and times are those of the
                            Cluster's timeZone.
                          properties:
                            days:
                              description: >-
                                The days on which it starts, such as Mon, monday or Mon-Fri. Every day unless
                                set.
                              items:
                                pattern: >-
                                  (?i)^(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day)(-(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day))?$
                                type: string
                              maxItems: 7
                              type: array
                            end:
                              description: >-
                                The time of day at which it ends, on the next day if that is not after the
                                start. It is 24:00 unless set.
                              pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                              type: string
                            from:
                              description: The first day (2027-03-02), or an RFC 3339 time.
                              maxLength: 40
                              pattern: >-
                                ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                              type: string
                            reason:
                              description: What the groups are told of a closure.
                              maxLength: 100
                              type: string
                            resources:
                              description: >-
                                What it is about, such as nvidia.com/gpu. Unless set, that is pods and all that
                                they request.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 8
                              type: array
                            start:
                              description: "The time of day at which it starts, in quotes: \"18:00\". It is 00:00 unless set."
                              pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                              type: string
                            until:
                              description: The last day, or an RFC 3339 time.
                              maxLength: 40
                              pattern: >-
                                ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                              type: string
                          type: object
                        maxItems: 16
                        type: array
                      renew:
                        description: >-
                          The hours and units count anew from the start of each month, quarter or year,
                          in UTC. Nothing is carried over.
                        enum:
                        - Monthly
                        - Quarterly
                        - Yearly
                        type: string
                      units:
                        description: "Service units: the sum of all hours times the Cluster's rates."
                        maxItems: 0
                        maxLength: 32
                        maxProperties: 0
                        minimum: 0.0
                        not:
                          enum:
                          - true
                          - false
                          - []
                          - {}
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                      until:
                        description: >-
                          The last day (2027-06-30) in the Cluster's timeZone, or an RFC 3339 time. After
                          it no pod can start.
                        maxLength: 40
                        type: string
                        x-kubernetes-validations:
                        - messageExpression: >-
                            self + ' must be a day in the form 2027-06-30 that exists, or a time in the
                            form 2027-06-30T17:00:00Z'
                          rule: >-
                            self.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$')
                    type: object
                    x-kubernetes-validations:
                    - messageExpression: "'the term would end (until: ' + self.until + ') before it starts (from: ' + self.from + ')'"
                      rule: "!has(self.from) || !has(self.until) || !self.from.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$') || !self.until.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$') || timestamp(size(self.from) == 10 ? self.from + 'T00:00:00Z' : self.from) < timestamp(size(self.until) == 10 ? self.until + 'T23:59:59.999Z' : self.until)"
                type: object
              groups:
                additionalProperties:
                  description: What the site allows a group.
                  properties:
                    access:
                      description: |-
                        What the group's kubeconfig can do: None (there is no kubeconfig), View (the default), Edit, or Admin, which
                        adds Roles, RoleBindings and NetworkPolicies.
                      enum:
                      - None
                      - View
                      - Edit
                      - Admin
                      type: string
                    allow:
                      description: |-
                        Nodes, priority, devices, volumes, classes, registries and addresses, enforced by the API server.
                        That of groupDefaults covers the system namespace too.
                      properties:
                        crossNamespaceAffinity:
                          description: >-
                            Whether a pod's affinity or anti-affinity may name other namespaces, and so
                            keep their pods off nodes. Unless set, it may not.
                          type: boolean
                        devices:
                          description: >-
                            Extended resources and DeviceClasses that need no quota. Others are allowed
                            only if the site's budget or quota names them.
                          items:
                            maxLength: 317
                            pattern: >-
                              ^[*]$|^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          maxItems: 64
                          type: array
                        externalIPs:
                          description: >-
                            The addresses or CIDR ranges that Services may have as externalIPs or
                            loadBalancerIP, and Gateways as addresses. Unless set, none.
                          items:
                            maxLength: 43
                            pattern: >-
                              ^[*]$|^((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}(/(3[0-2]|[12]?[0-9]))?|[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?)$
                            type: string
                          maxItems: 64
                          type: array
                        hosts:
                          description: >-
                            The hosts of Ingresses and routes, each with its subdomains. {group} stands for
                            the namespace's name. Unless set, none.
                          items:
                            maxLength: 253
                            pattern: ^[*]$|^([-A-Za-z0-9]|[{]group[}])+([.]([-A-Za-z0-9]|[{]group[}])+)*$
                            type: string
                          maxItems: 64
                          type: array
                        ingressClasses:
                          description: The IngressClasses that Ingresses may have. Unless set, any.
                          items:
                            maxLength: 253
                            pattern: ^[*]$|^[A-Za-z0-9][-A-Za-z0-9_./]*$
                            type: string
                          maxItems: 64
                          type: array
                        maxPriority:
                          description: >-
                            The highest priority that a pod may have. Unless set, that of the cluster's
                            default class, or else 0.
                          format: int32
                          maximum: 2147483647.0
                          minimum: -2147483648.0
                          type: integer
                        nodes:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          description: >-
                            The labels of the nodes that are lent. Every pod's nodeSelector must have them
                            all. Unless set, every node.
                          maxProperties: 32
                          type: object
                          x-kubernetes-validations:
                          - message: >-
                              each key must be a name of at most 63 letters, digits, dashes, dots and
                              underscores, with or without a prefix such as example.org/
                            rule: >-
                              self.all(key,
                              key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                              key.indexOf('/') <= 253)
                        registries:
                          description: "Where images may come from: a registry's host, with or without a path. A short image name means docker.io. Unless set, any."
                          items:
                            maxLength: 253
                            pattern: >-
                              ^[*]$|^(localhost(:[0-9]+)?|[-A-Za-z0-9]+(([.][-A-Za-z0-9]+)+(:[0-9]+)?|:[0-9]+))(/[a-z0-9][-a-z0-9_.]*)*/?$
                            type: string
                          maxItems: 64
                          type: array
                        runtimeClasses:
                          description: The RuntimeClasses that pods may have. Unless set, none.
                          items:
                            maxLength: 253
                            pattern: ^[*]$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          maxItems: 64
                          type: array
                        storageClasses:
                          description: The StorageClasses that claims may have. Unless set, any.
                          items:
                            maxLength: 253
                            pattern: ^[*]$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          maxItems: 64
                          type: array
                        tolerations:
                          description: |-
                            The keys of the taints that pods may tolerate, besides those that Kubernetes adds and those in the domain of a
                            device that the pod asks for. "*" also lets a pod name its node.
                            ResourceClaims may tolerate only these keys.
                          items:
                            maxLength: 317
                            pattern: >-
                              ^[*]$|^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          maxItems: 64
                          type: array
                        volumeAttributesClasses:
                          description: The VolumeAttributesClasses that claims may have. Unless set, none.
                          items:
                            maxLength: 253
                            pattern: ^[*]$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          maxItems: 64
                          type: array
                        volumeTypes:
                          description: "Types of volume, such as nfs, besides those of the pod security level restricted. With podSecurity: privileged, any."
                          items:
                            enum:
                            - "*"
                            - awsElasticBlockStore
                            - azureDisk
                            - azureFile
                            - cephfs
                            - cinder
                            - configMap
                            - csi
                            - downwardAPI
                            - emptyDir
                            - ephemeral
                            - fc
                            - flexVolume
                            - flocker
                            - gcePersistentDisk
                            - gitRepo
                            - glusterfs
                            - hostPath
                            - image
                            - iscsi
                            - nfs
                            - persistentVolumeClaim
                            - photonPersistentDisk
                            - portworxVolume
                            - projected
                            - quobyte
                            - rbd
                            - scaleIO
                            - secret
                            - storageos
                            - vsphereVolume
                            type: string
                          maxItems: 64
                          type: array
                      type: object
                    allowFrom:
                      description: |-
                        Who may connect too. A namespace's name lets its pods in. An address or a CIDR range lets in what comes from no pod,
                        such as a cloud's load balancer.
                      items:
                        maxLength: 63
                        pattern: >-
                          ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|^((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}(/(3[0-2]|[12]?[0-9]))?|[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?)$
                        type: string
                      maxItems: 64
                      type: array
                    defaultPriorityClass:
                      description: >-
                        The PriorityClass of pods that name none. It is filled in where the cluster has
                        MutatingAdmissionPolicies.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    defaultRequests:
                      additionalProperties:
                        maxItems: 0
                        maxLength: 32
                        maxProperties: 0
                        minimum: 0.0
                        not:
                          enum:
                          - true
                          - false
                          - []
                          - {}
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                      description: "Requests for containers that set none, laid over cpu: 100m and memory: 128Mi; {} means none."
                      maxProperties: 64
                      type: object
                    isolateNetwork:
                      description: |-
                        Unless set, other groups' pods can connect only to published ports. With true, only pods of the group's and the
                        system namespace can connect; with false, all. Needs a CNI that enforces NetworkPolicy.
                      type: boolean
                    memberAccess:
                      description: "The most that one of the group's members can do: None, View, Edit or Admin. Unless set, the same as access."
                      enum:
                      - None
                      - View
                      - Edit
                      - Admin
                      type: string
                    namespaceAnnotations:
                      additionalProperties:
                        maxLength: 2048
                        type: string
                      description: >-
                        Annotations that the namespace has from its creation. Those of groupDefaults
                        cover the system namespace too.
                      maxProperties: 32
                      type: object
                      x-kubernetes-validations:
                      - message: >-
                          each key must be a name of at most 63 letters, digits, dashes, dots and
                          underscores, with or without a prefix such as example.org/
                        rule: >-
                          self.all(key,
                          key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                          key.indexOf('/') <= 253)
                      - message: >-
                          keys under slateci.io/ and pod-security.kubernetes.io/,
                          app.kubernetes.io/managed-by and kubernetes.io/metadata.name are reserved; for pod security set
                          podSecurity
                        rule: >-
                          self.all(key,
                          !key.matches('^(([^/]*[.])?slateci[.]io/|pod-security[.]kubernetes[.]io/|app[.]kubernetes[.]io/managed-by$|kubernetes[.]io/metadata[.]name$)'))
                    namespaceLabels:
                      additionalProperties:
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                      description: >-
                        Labels that the namespace has from its creation. Those of groupDefaults cover
                        the system namespace too.
                      maxProperties: 32
                      type: object
                      x-kubernetes-validations:
                      - message: >-
                          each key must be a name of at most 63 letters, digits, dashes, dots and
                          underscores, with or without a prefix such as example.org/
                        rule: >-
                          self.all(key,
                          key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                          key.indexOf('/') <= 253)
                      - message: >-
                          keys under slateci.io/ and pod-security.kubernetes.io/,
                          app.kubernetes.io/managed-by and kubernetes.io/metadata.name are reserved; for pod security set
                          podSecurity
                        rule: >-
                          self.all(key,
                          !key.matches('^(([^/]*[.])?slateci[.]io/|pod-security[.]kubernetes[.]io/|app[.]kubernetes[.]io/managed-by$|kubernetes[.]io/metadata[.]name$)'))
                    outsideTerm:
                      additionalProperties:
                        maxItems: 0
                        maxLength: 32
                        maxProperties: 0
                        minimum: 0.0
                        not:
                          enum:
                          - true
                          - false
                          - []
                          - {}
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                      description: |-
                        What a group may have before and after its term, to move its data: such as cpu: 1, memory: 2Gi. pods is 1 unless set.
                        By name it beats that of groupDefaults key by key; {} means nothing.
                      maxProperties: 64
                      type: object
                    podSecurity:
                      description: >-
                        The pod security level to enforce. Unless set it is baseline, or restricted
                        where the API server or the namespace has that already.
                      enum:
                      - privileged
                      - baseline
                      - restricted
                      type: string
                    quota:
                      additionalProperties:
                        maxItems: 0
                        maxLength: 32
                        maxProperties: 0
                        minimum: 0.0
                        not:
                          enum:
                          - true
                          - false
                          - []
                          - {}
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                      description: >-
                        In groupDefaults, replaces the built-in quota (32 CPUs, 128Gi, 200 pods); {}
                        means none. By name, fixes the keys that it lists.
                      maxProperties: 64
                      type: object
                    spare:
                      additionalProperties:
                        maxItems: 0
                        maxLength: 32
                        maxProperties: 0
                        minimum: 0.0
                        not:
                          enum:
                          - true
                          - false
                          - []
                          - {}
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                      description: |-
                        What pods of the PriorityClass federation-spare may have beyond the quota, until another pod needs it: cpu, memory,
                        pods (200 unless set) and extended resources. By name it beats that of groupDefaults key by key; {} means none.
                      maxProperties: 64
                      type: object
                    suspended:
                      description: >-
                        Takes away all access to the group's namespace and refuses new pods. Deletes
                        nothing.
                      type: boolean
                    term:
                      description: >-
                        When each group's loan starts and ends. By name it beats that of groupDefaults
                        key by key.
                      properties:
                        closed:
                          description: >-
                            Nothing that these windows are about is lent inside them, and the groups keep
                            their bookings. Only the site sets this.
                          items:
                            description: >-
                              The moments that meet all that is set here. Days and times are those of the
                              Cluster's timeZone.
                            properties:
                              days:
                                description: >-
                                  The days on which it starts, such as Mon, monday or Mon-Fri. Every day unless
                                  set.
                                items:
                                  pattern: >-
                                    (?i)^(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day)(-(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day))?$
                                  type: string
                                maxItems: 7
                                type: array
                              end:
                                description: >-
                                  The time of day at which it ends, on the next day if that is not after the
                                  start. It is 24:00 unless set.
                                pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                                type: string
                              from:
                                description: The first day (2027-03-02), or an RFC 3339 time.
                                maxLength: 40
                                pattern: >-
                                  ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                                type: string
                              reason:
                                description: What the groups are told of a closure.
                                maxLength: 100
                                type: string
                              resources:
                                description: >-
                                  What it is about, such as nvidia.com/gpu. Unless set, that is pods and all that
                                  they request.
                                items:
                                  maxLength: 317
                                  type: string
                                maxItems: 8
                                type: array
                              start:
                                description: "The time of day at which it starts, in quotes: \"18:00\". It is 00:00 unless set."
                                pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                                type: string
                              until:
                                description: The last day, or an RFC 3339 time.
                                maxLength: 40
                                pattern: >-
                                  ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                                type: string
                            type: object
                          maxItems: 64
                          type: array
                        countFrom:
                          description: >-
                            The first day whose use counts, in UTC (2027-01-01), or an RFC 3339 time.
                            Unless set, all that is recorded does.
                          maxLength: 40
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: >-
                              self + ' must be a day in the form 2027-06-30 that exists, or a time in the
                              form 2027-06-30T17:00:00Z'
                            rule: >-
                              self.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$')
                        from:
                          description: >-
                            The first day (2027-02-01) in the Cluster's timeZone, or an RFC 3339 time.
                            Until then the hardware is booked, and no pod can start.
                          maxLength: 40
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: >-
                              self + ' must be a day in the form 2027-06-30 that exists, or a time in the
                              form 2027-06-30T17:00:00Z'
                            rule: >-
                              self.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$')
                        hours:
                          additionalProperties:
                            maxItems: 0
                            maxLength: 32
                            maxProperties: 0
                            minimum: 0.0
                            not:
                              enum:
                              - true
                              - false
                              - []
                              - {}
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-preserve-unknown-fields: true
                          description: "Cores, GiB or devices, times hours: of cpu, memory, or a resource such as nvidia.com/gpu."
                          maxProperties: 64
                          type: object
                        open:
                          description: >-
                            A resource that any of these windows is about is lent only inside those that
                            are about it.
                          items:
                            description: >-
                              The moments that meet all that is set here. Days and times are those of the
                              Cluster's timeZone.
                            properties:
                              days:
                                description: >-
                                  The days on which it starts, such as Mon, monday or Mon-Fri. Every day unless
                                  set.
                                items:
                                  pattern: >-
                                    (?i)^(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day)(-(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day))?$
                                  type: string
                                maxItems: 7
                                type: array
                              end:
                                description: >-
                                  The time of day at which it ends, on the next day if that is not after the
                                  start. It is 24:00 unless set.
                                pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                                type: string
                              from:
                                description: The first day (2027-03-02), or an RFC 3339 time.
                                maxLength: 40
                                pattern: >-
                                  ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                                type: string
                              reason:
                                description: What the groups are told of a closure.
                                maxLength: 100
                                type: string
                              resources:
                                description: >-
                                  What it is about, such as nvidia.com/gpu. Unless set, that is pods and all that
                                  they request.
                                items:
                                  maxLength: 317
                                  type: string
                                maxItems: 8
                                type: array
                              start:
                                description: "The time of day at which it starts, in quotes: \"18:00\". It is 00:00 unless set."
                                pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                                type: string
                              until:
                                description: The last day, or an RFC 3339 time.
                                maxLength: 40
                                pattern: >-
                                  ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                                type: string
                            type: object
                          maxItems: 16
                          type: array
                        renew:
                          description: >-
                            The hours and units count anew from the start of each month, quarter or year,
                            in UTC. Nothing is carried over.
                          enum:
                          - Monthly
                          - Quarterly
                          - Yearly
                          type: string
                        units:
                          description: "Service units: the sum of all hours times the Cluster's rates."
                          maxItems: 0
                          maxLength: 32
                          maxProperties: 0
                          minimum: 0.0
                          not:
                            enum:
                            - true
                            - false
                            - []
                            - {}
                          pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        until:
                          description: >-
                            The last day (2027-06-30) in the Cluster's timeZone, or an RFC 3339 time. After
                            it no pod can start.
                          maxLength: 40
                          type: string
                          x-kubernetes-validations:
                          - messageExpression: >-
                              self + ' must be a day in the form 2027-06-30 that exists, or a time in the
                              form 2027-06-30T17:00:00Z'
                            rule: >-
                              self.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$')
                      type: object
                      x-kubernetes-validations:
                      - messageExpression: "'the term would end (until: ' + self.until + ') before it starts (from: ' + self.from + ')'"
                        rule: "!has(self.from) || !has(self.until) || !self.from.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$') || !self.until.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$') || timestamp(size(self.from) == 10 ? self.from + 'T00:00:00Z' : self.from) < timestamp(size(self.until) == 10 ? self.until + 'T23:59:59.999Z' : self.until)"
                  type: object
                description: |-
                  Policies by group name. They beat groupDefaults and the group's ClusterNS.
                  Under the Cluster's own name, podSecurity and allow are the system namespace's.
                maxProperties: 2000
                type: object
              maxGroups:
                description: The most group namespaces, counting parked and terminating ones.
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              namespacePrefix:
                description: >-
                  What the name of a new group must start with; "" for any name. Unless set, the
                  Cluster's name and a dash, or slate-group-.
                maxLength: 62
                pattern: ^([a-z0-9][-a-z0-9]*)?$
                type: string
              rates:
                additionalProperties:
                  additionalProperties:
                    maxItems: 0
                    maxLength: 32
                    maxProperties: 0
                    minimum: 0.0
                    not:
                      enum:
                      - true
                      - false
                      - []
                      - {}
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-preserve-unknown-fields: true
                  description: Quantities by resource name, as they were written.
                  maxProperties: 64
                  type: object
                description: |-
                  By the month from which they hold ("2027-01"): the service units for one hour of a core, a GiB or a device.
                  A rate for a model or a StorageClass, as in nvidia.com/gpu@NVIDIA-H100-80GB-HBM3, beats its resource's.
                maxProperties: 120
                type: object
              reclaimAfter:
                description: |-
                  Grants are cut to fit the budget, and pods beyond a grant are evicted after this notice: 0s to 720h.
                  Unless set, a lower budget cuts nothing and no pod is evicted.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: "must be from 0s to 720h, in h, m and s: write a day as 24h"
                  rule: >-
                    self.matches('^([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$|^[0-9]{1,6}[.][0-9]{1,6}[hm]$') && self != '' && duration(self) <= duration('720h')
              shard:
                description: Pins this federation to a shard.
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              suspended:
                description: >-
                  Takes away the federation's access and refuses new pods in all its namespaces.
                  Deletes nothing.
                type: boolean
              systemQuota:
                additionalProperties:
                  maxItems: 0
                  maxLength: 32
                  maxProperties: 0
                  minimum: 0.0
                  not:
                    enum:
                    - true
                    - false
                    - []
                    - {}
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                  x-kubernetes-preserve-unknown-fields: true
                description: |-
                  The system namespace's quota, outside the budget. Unless set, 4 CPUs, 8Gi and 20 pods; {} means none.
                  A budgeted device, storage, load balancer or node port is 0 unless it is named here.
                maxProperties: 64
                type: object
              term:
                description: >-
                  When the loan starts and ends, for the whole federation and its system
                  namespace.
                properties:
                  closed:
                    description: >-
                      Nothing that these windows are about is lent inside them, and the groups keep
                      their bookings. Only the site sets this.
                    items:
                      description: >-
                        The moments that meet all that is set here. Days and times are those of the
                        Cluster's timeZone.
                      properties:
                        days:
                          description: >-
                            The days on which it starts, such as Mon, monday or Mon-Fri. Every day unless
                            set.
                          items:
                            pattern: >-
                              (?i)^(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day)(-(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day))?$
                            type: string
                          maxItems: 7
                          type: array
                        end:
                          description: >-
                            The time of day at which it ends, on the next day if that is not after the
                            start. It is 24:00 unless set.
                          pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                          type: string
                        from:
                          description: The first day (2027-03-02), or an RFC 3339 time.
                          maxLength: 40
                          pattern: >-
                            ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                          type: string
                        reason:
                          description: What the groups are told of a closure.
                          maxLength: 100
                          type: string
                        resources:
                          description: >-
                            What it is about, such as nvidia.com/gpu. Unless set, that is pods and all that
                            they request.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 8
                          type: array
                        start:
                          description: "The time of day at which it starts, in quotes: \"18:00\". It is 00:00 unless set."
                          pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                          type: string
                        until:
                          description: The last day, or an RFC 3339 time.
                          maxLength: 40
                          pattern: >-
                            ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                  countFrom:
                    description: >-
                      The first day whose use counts, in UTC (2027-01-01), or an RFC 3339 time.
                      Unless set, all that is recorded does.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - messageExpression: >-
                        self + ' must be a day in the form 2027-06-30 that exists, or a time in the
                        form 2027-06-30T17:00:00Z'
                      rule: >-
                        self.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$')
                  from:
                    description: >-
                      The first day (2027-02-01) in the Cluster's timeZone, or an RFC 3339 time.
                      Until then the hardware is booked, and no pod can start.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - messageExpression: >-
                        self + ' must be a day in the form 2027-06-30 that exists, or a time in the
                        form 2027-06-30T17:00:00Z'
                      rule: >-
                        self.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$')
                  hours:
                    additionalProperties:
                      maxItems: 0
                      maxLength: 32
                      maxProperties: 0
                      minimum: 0.0
                      not:
                        enum:
                        - true
                        - false
                        - []
                        - {}
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Cores, GiB or devices, times hours: of cpu, memory, or a resource such as nvidia.com/gpu."
                    maxProperties: 64
                    type: object
                  open:
                    description: >-
                      A resource that any of these windows is about is lent only inside those that
                      are about it.
                    items:
                      description: >-
                        The moments that meet all that is set here. Days and times are those of the
                        Cluster's timeZone.
                      properties:
                        days:
                          description: >-
                            The days on which it starts, such as Mon, monday or Mon-Fri. Every day unless
                            set.
                          items:
                            pattern: >-
                              (?i)^(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day)(-(mon|tues?|wed|thu|thurs?|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day))?$
                            type: string
                          maxItems: 7
                          type: array
                        end:
                          description: >-
                            The time of day at which it ends, on the next day if that is not after the
                            start. It is 24:00 unless set.
                          pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                          type: string
                        from:
                          description: The first day (2027-03-02), or an RFC 3339 time.
                          maxLength: 40
                          pattern: >-
                            ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                          type: string
                        reason:
                          description: What the groups are told of a closure.
                          maxLength: 100
                          type: string
                        resources:
                          description: >-
                            What it is about, such as nvidia.com/gpu. Unless set, that is pods and all that
                            they request.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 8
                          type: array
                        start:
                          description: "The time of day at which it starts, in quotes: \"18:00\". It is 00:00 unless set."
                          pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)(:00)?$
                          type: string
                        until:
                          description: The last day, or an RFC 3339 time.
                          maxLength: 40
                          pattern: >-
                            ^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$
                          type: string
                      type: object
                    maxItems: 16
                    type: array
                  renew:
                    description: >-
                      The hours and units count anew from the start of each month, quarter or year,
                      in UTC. Nothing is carried over.
                    enum:
                    - Monthly
                    - Quarterly
                    - Yearly
                    type: string
                  units:
                    description: "Service units: the sum of all hours times the Cluster's rates."
                    maxItems: 0
                    maxLength: 32
                    maxProperties: 0
                    minimum: 0.0
                    not:
                      enum:
                      - true
                      - false
                      - []
                      - {}
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-preserve-unknown-fields: true
                  until:
                    description: >-
                      The last day (2027-06-30) in the Cluster's timeZone, or an RFC 3339 time. After
                      it no pod can start.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - messageExpression: >-
                        self + ' must be a day in the form 2027-06-30 that exists, or a time in the
                        form 2027-06-30T17:00:00Z'
                      rule: >-
                        self.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$')
                type: object
                x-kubernetes-validations:
                - messageExpression: "'the term would end (until: ' + self.until + ') before it starts (from: ' + self.from + ')'"
                  rule: "!has(self.from) || !has(self.until) || !self.from.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$') || !self.until.matches('^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([2468][048]|[3579][26])00)-02-29)(T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$') || timestamp(size(self.from) == 10 ? self.from + 'T00:00:00Z' : self.from) < timestamp(size(self.until) == 10 ? self.until + 'T23:59:59.999Z' : self.until)"
              timeZone:
                description: "The zone of all windows, and of the days in every from and until: an IANA name such as America/Chicago. UTC unless set."
                maxLength: 64
                type: string
            type: object
          status:
            description: Where the federation stands.
            properties:
              allocated:
                additionalProperties:
                  type: string
                description: "The sum of what all groups are charged: of every budgeted resource, and of at most 64 others."
                type: object
              conditions:
                description: Ready; InTerm where a term applies; and Metered while hours cannot be recorded.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              credentialsRevokedAt:
                description: When the federation's token was last revoked.
                format: date-time
                type: string
              groups:
                description: How many group namespaces there are, not counting parked ones.
                minimum: 0.0
                type: integer
              hoursUsed:
                additionalProperties:
                  format: double
                  type: number
                description: "Under a term: the hours that count against it, as of the last hour."
                type: object
              nextShard:
                description: The shard that this federation is being handed to.
                minimum: 0.0
                type: integer
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                type: integer
              parkedGroups:
                description: How many group namespaces are parked.
                minimum: 0.0
                type: integer
              reservations:
                description: Grants and cuts in progress. Only the controller reads this.
                properties:
                  bookings:
                    additionalProperties:
                      type: string
                    description: For those of them that have dates, the booking in JSON.
                    type: object
                  granted:
                    additionalProperties:
                      type: string
                    description: For those of them that are cut, the grant and its cap in JSON.
                    type: object
                  groups:
                    additionalProperties:
                      additionalProperties:
                        type: string
                      type: object
                    description: What is set aside, by group.
                    type: object
                  stamp:
                    description: Changes with every write of the list, so that a replica notices another's.
                    format: int64
                    type: integer
                type: object
                x-kubernetes-map-type: atomic
              shard:
                description: The shard that works this federation.
                minimum: 0.0
                type: integer
              summary:
                description: Allocation against budget in one line, for kubectl get.
                type: string
              unitsUsed:
                description: Likewise the service units, where there are rates.
                format: double
                type: number
              usageDisabled:
                description: >-
                  True if the controller runs without rights on pods, and so counts no hours and
                  evicts nothing.
                type: boolean
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
