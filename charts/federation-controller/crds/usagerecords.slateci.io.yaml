apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    slateci.io/version: "0.8.0"
  name: usagerecords.slateci.io
spec:
  group: slateci.io
  names:
    kind: UsageRecord
    plural: usagerecords
    singular: usagerecord
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.group
      name: Group
      type: string
    - jsonPath: .spec.month
      name: Month
      type: string
    - jsonPath: .spec.completeUntil
      name: Complete until
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: |-
          The true record of what one namespace used in one month, from which its GroupUsage is derived. It is in no
          namespace and has no status, so that it outlasts a deletion and a restore. Only the controller writes it.
        properties:
          spec:
            description: Days and months are those of UTC.
            properties:
              boundVolumes:
                description: How many volumes were bound at that time.
                minimum: 0.0
                type: integer
              closedMonths:
                description: "In a namespace's latest record: the months that have records of their own."
                items:
                  type: string
                type: array
              closedTotals:
                additionalProperties:
                  type: string
                description: By resource, the total of each of those months.
                type: object
              completeUntil:
                description: Use after this time is not in the record yet.
                format: date-time
                type: string
              days:
                additionalProperties:
                  type: string
                description: "By resource, a number for each day: cores, bytes or devices, times milliseconds."
                type: object
              federation:
                description: The federation.
                type: string
              gaps:
                description: When use may have gone unrecorded.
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
              importedFrom:
                description: The UID of the GroupUsage of release 0.6 that this was made from.
                type: string
              kindsSince:
                description: >-
                  From when the site has recorded storage and models. A record of an earlier
                  release has none.
                format: date-time
                type: string
              month:
                description: Such as 2027-01.
                type: string
              partDays:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                description: "By each time at which a term's countFrom divides a day: what was used from then until the end of that day."
                type: object
              runningPods:
                description: How many pods were running at that time.
                minimum: 0.0
                type: integer
              site:
                description: The site's name when this was last written.
                type: string
            type: object
            x-kubernetes-map-type: atomic
        type: object
    served: true
    storage: true
