apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    slateci.io/version: "0.8.0"
  name: groupusages.slateci.io
spec:
  group: slateci.io
  names:
    kind: GroupUsage
    plural: groupusages
    singular: groupusage
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.group
      name: Group
      type: string
    - jsonPath: .status.month
      name: Month
      type: string
    - jsonPath: .status.completeUntil
      name: Complete until
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: >-
          What the pods and volumes of one namespace used in one month. The controller
          derives it from UsageRecords.
        properties:
          status:
            description: The record. Days and months are those of UTC.
            properties:
              boundVolumes:
                description: How many volumes were bound at that time.
                minimum: 0.0
                type: integer
              completeUntil:
                description: Use after this time is not in the record yet.
                format: date-time
                type: string
              exact:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                description: "All without rounding: cores, bytes or devices, times milliseconds, as whole numbers. Spare use is under spare:NAME."
                type: object
                x-kubernetes-map-type: atomic
              federation:
                description: The federation.
                type: string
              gaps:
                description: >-
                  When nothing was watching. A pod that was deleted in a gap is not counted, or
                  not to its end.
                items:
                  description: A time in which use may have gone unrecorded.
                  properties:
                    from:
                      description: Its start.
                      format: date-time
                      type: string
                    to:
                      description: Its end.
                      format: date-time
                      type: string
                  required:
                  - from
                  - to
                  type: object
                type: array
              group:
                description: "The namespace: a group's, or the system namespace."
                type: string
              hours:
                additionalProperties:
                  additionalProperties:
                    format: double
                    type: number
                  type: object
                description: "Hours by day and resource: cores, GiB or devices, times hours."
                type: object
                x-kubernetes-map-type: atomic
              hoursByKind:
                additionalProperties:
                  additionalProperties:
                    format: double
                    type: number
                  type: object
                description: The parts of those that are of a model or a StorageClass, as RESOURCE@KIND.
                type: object
                x-kubernetes-map-type: atomic
              kindsSince:
                description: >-
                  From when the site has recorded storage and models. A record of an earlier
                  release has none.
                format: date-time
                type: string
              month:
                description: Such as 2027-01.
                type: string
              runningPods:
                description: How many pods were running at that time.
                minimum: 0.0
                type: integer
              site:
                description: The site's name when this was last written.
                type: string
              spareHours:
                additionalProperties:
                  additionalProperties:
                    format: double
                    type: number
                  type: object
                description: Likewise those of spare pods, which count against no term.
                type: object
                x-kubernetes-map-type: atomic
            type: object
        type: object
    served: true
    storage: true
