apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    slateci.io/version: "0.8.0"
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
    - jsonPath: .status.devices
      name: Devices
      type: string
    - jsonPath: .status.conditions[?(@.type=="InTerm")].reason
      name: Term
      type: string
    - jsonPath: .status.until
      name: Until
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
              access:
                description: >-
                  The most that the group's kubeconfig can do, if that is less than the site
                  allows. With None there is no shared token.
                enum:
                - None
                - View
                - Edit
                - Admin
                type: string
              credentialsRevision:
                description: Raising this replaces the group's token and kills every old copy.
                format: int64
                minimum: 0.0
                type: integer
              members:
                description: People who work in the namespace under their own names.
                properties:
                  groups:
                    additionalProperties:
                      enum:
                      - None
                      - View
                      - Edit
                      - Admin
                      type: string
                    description: View, Edit or Admin, by the name of a group of users.
                    maxProperties: 1000
                    type: object
                    x-kubernetes-validations:
                    - message: "names that start with system: are Kubernetes' own, and are refused"
                      rule: self.all(name, !name.startsWith('system:'))
                    - message: each name must have 1 to 253 characters
                      rule: self.all(name, size(name) > 0 && size(name) <= 253)
                  users:
                    additionalProperties:
                      enum:
                      - None
                      - View
                      - Edit
                      - Admin
                      type: string
                    description: View, Edit or Admin, by user name.
                    maxProperties: 1000
                    type: object
                    x-kubernetes-validations:
                    - message: "names that start with system: are Kubernetes' own, and are refused"
                      rule: self.all(name, !name.startsWith('system:'))
                    - message: each name must have 1 to 253 characters
                      rule: self.all(name, size(name) > 0 && size(name) <= 253)
                type: object
                x-kubernetes-validations:
                - message: >-
                    at most 1,000 users and groups together; name a group of the identity provider
                    in place of its users
                  rule: "(has(self.users) ? size(self.users) : 0) + (has(self.groups) ? size(self.groups) : 0) <= 1000"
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
                description: >-
                  Takes away the access of the group's kubeconfig, its members and the accounts
                  in its namespace. Its pods go on.
                type: boolean
              term:
                description: The federation's own limit on the group. It binds beside the site's.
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
            x-kubernetes-validations:
            - message: >-
                only the site sets term.closed; say in term.open when the group needs its
                hardware
              rule: "!has(self.term) || !has(self.term.closed)"
          status:
            description: What the group has.
            properties:
              access:
                description: >-
                  What the group's kubeconfig can do now. That is less than spec.access where the
                  site allows less.
                enum:
                - None
                - View
                - Edit
                - Admin
                type: string
              booking:
                description: "Under a term with dates: what the budget holds for its pods, and for when."
                properties:
                  from:
                    description: Its start.
                    format: date-time
                    type: string
                  quota:
                    additionalProperties:
                      type: string
                    description: What pods may request meanwhile.
                    type: object
                  until:
                    description: The first instant after it.
                    format: date-time
                    type: string
                type: object
              conditions:
                description: Ready, and InTerm where a term applies.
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
              credentialsRevokedAt:
                description: When the group's tokens were last revoked.
                format: date-time
                type: string
              credentialsValidUntil:
                description: >-
                  Until when any token that the group was given works. After credentialTTL is
                  lowered, that is later than credentialExpiry.
                format: date-time
                type: string
              devices:
                description: The devices in that quota, in one line for people.
                type: string
              hoursUsed:
                additionalProperties:
                  format: double
                  type: number
                description: "Under a term: the hours that the group has used, as of the last hour."
                type: object
              kubeconfigSecret:
                description: The Secret, in this namespace, that holds the group's kubeconfig.
                type: string
              memberAccess:
                description: "If the group names members: the most that any of them can do now."
                enum:
                - None
                - View
                - Edit
                - Admin
                type: string
              notice:
                additionalProperties:
                  description: The next deadline of a notice.
                  properties:
                    deadline:
                      description: From then pods are evicted.
                      format: date-time
                      type: string
                    grant:
                      description: What the use has to fit by then.
                      type: string
                  required:
                  - deadline
                  - grant
                  type: object
                description: "While a notice runs: by resource, what its use has to fit, and by when."
                type: object
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                type: integer
              quota:
                additionalProperties:
                  type: string
                description: The quota that is in force.
                type: object
              spare:
                additionalProperties:
                  type: string
                description: What its spare pods may have now.
                type: object
              unitsUsed:
                description: Likewise the service units, where the site has rates.
                format: double
                type: number
              until:
                description: "The first end of all its terms, as it is in force: the last day, or a time."
                type: string
              waiting:
                description: What it asks for and does not have.
                properties:
                  asOf:
                    description: >-
                      When the hints were worked out. They are refreshed when the request changes,
                      and otherwise at most hourly.
                    format: date-time
                    type: string
                  cause:
                    description: Why it waits.
                    enum:
                    - Budget
                    - NewDates
                    - MaxGroups
                    - Cut
                    - Handover
                    type: string
                  fitsFrom:
                    description: "A hint, if the group has not started: the first start with which a term of the same length would have fitted."
                    format: date-time
                    type: string
                  free:
                    additionalProperties:
                      type: string
                    description: "A hint: what was free for those dates, of each resource that did not fit."
                    type: object
                  from:
                    description: The start that is asked for.
                    format: date-time
                    type: string
                  quota:
                    additionalProperties:
                      type: string
                    description: What is asked for, of the resources that wait.
                    type: object
                  until:
                    description: The first instant after the dates that are asked for.
                    format: date-time
                    type: string
                required:
                - cause
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
