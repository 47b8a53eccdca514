apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    slateci.io/version: "0.6.0"
  name: clusternss.slateci.io
spec:
  group: slateci.io
  names:
    kind: ClusterNS
    plural: clusternss
    singular: clusterns
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.quota.requests\.cpu
      name: CPU
      type: string
    - jsonPath: .status.quota.requests\.memory
      name: Memory
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.credentialExpiry
      name: Expires
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: >-
          One group of the federation in whose system namespace it stands. The group's
          namespace has the same name.
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
            type: object
          spec:
            description: What the federation asks for the group. Every field is optional.
            properties:
              Namespace:
                description: "Output: the group's namespace, first written when everything works."
                type: string
              Organization:
                description: "Output: the Cluster's Organization."
                type: string
              credentialsRevision:
                description: Raising this replaces the group's token and kills every old copy.
                format: int64
                minimum: 0.0
                type: integer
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
                description: The quota asked for, laid key by key over the site's defaults.
                maxProperties: 64
                type: object
              suspended:
                description: Takes away the access of the group's kubeconfig, and nothing else.
                type: boolean
            type: object
          status:
            description: What the group has.
            properties:
              conditions:
                description: One condition, Ready.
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
              credentialExpiry:
                description: When the token in that kubeconfig expires.
                format: date-time
                type: string
              kubeconfigSecret:
                description: The Secret, in this namespace, that holds the group's kubeconfig.
                type: string
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                type: integer
              quota:
                additionalProperties:
                  type: string
                description: The quota as granted.
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
