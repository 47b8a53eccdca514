apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    slateci.io/version: "0.8.0"
  name: clusterviews.slateci.io
spec:
  group: slateci.io
  names:
    kind: ClusterView
    plural: clusterviews
    singular: clusterview
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.site
      name: Site
      type: string
    - jsonPath: .status.groups
      name: Groups
      type: integer
    - jsonPath: .status.maxGroups
      name: Max
      type: integer
    - jsonPath: .status.free
      name: Free
      type: string
    - jsonPath: .status.term.until
      name: Until
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: What a federation may know of its Cluster. Only the controller writes it.
        properties:
          status:
            description: What the site lends, and how much of it is free.
            properties:
              allocated:
                additionalProperties:
                  type: string
                description: The sum of what all groups are charged.
                type: object
              budget:
                additionalProperties:
                  type: string
                description: The cap on the sum of all groups' quotas.
                type: object
              calendar:
                description: >-
                  What is free, from now on. Each step lasts until the next, and there are at
                  most 64.
                items:
                  description: A time in which what is free does not change.
                  properties:
                    free:
                      additionalProperties:
                        type: string
                      description: Of each budgeted resource.
                      type: object
                    from:
                      description: Its start. That of the first is in the past.
                      format: date-time
                      type: string
                  required:
                  - from
                  - free
                  type: object
                type: array
              certificateAuthorityData:
                description: Its CA, in base64. Absent if its certificate is a public one.
                type: string
              free:
                additionalProperties:
                  type: string
                description: What a request with no dates could get of each budgeted resource.
                type: object
              groupDefaults:
                description: "The policy of every group: what the site wrote, and the built-in quota, requests, pod security and access where it wrote none."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              groups:
                description: How many group namespaces count against that, parked ones included.
                minimum: 0.0
                type: integer
              hoursUsed:
                additionalProperties:
                  format: double
                  type: number
                description: The hours that count against the federation's term.
                type: object
              login:
                description: How people log in, if they can.
                properties:
                  clientId:
                    description: The public client to log in with.
                    type: string
                  issuerUrl:
                    description: The issuer.
                    type: string
                  scopes:
                    description: Scopes to ask for besides openid.
                    items:
                      type: string
                    type: array
                type: object
              maxGroups:
                description: The most group namespaces.
                minimum: 0.0
                type: integer
              namespacePrefix:
                description: What the name of a new group must start with.
                type: string
              rates:
                description: "By the month from which they hold: the service units for one hour of each resource or kind."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              reclaimAfter:
                description: >-
                  The notice before pods are evicted. Without one, no hardware is free for a date
                  until it is given back.
                type: string
              server:
                description: The API server that kubeconfigs name.
                type: string
              serverWarning:
                description: >-
                  Set if the site has not given that address, and members may be unable to reach
                  it. It says what to do.
                type: string
              site:
                description: The site's name.
                type: string
              spare:
                additionalProperties:
                  type: string
                description: >-
                  What each group's spare pods may have, unless the site gives a group something
                  else by name.
                type: object
              term:
                description: The federation's term.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              timeZone:
                description: The zone of all windows, and of the days in every from and until.
                type: string
              unitsUsed:
                description: Likewise the service units.
                format: double
                type: number
            type: object
        type: object
    served: true
    storage: true
