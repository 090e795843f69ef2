# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostusers.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: HostUser
    listKind: HostUserList
    plural: hostusers
    singular: hostuser
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Login
      type: string
      jsonPath: .spec.login
    - name: Sudo
      type: boolean
      jsonPath: .spec.sudo
    - name: Hosts
      type: integer
      jsonPath: .status.hosts
    - name: Confirmed
      type: integer
      jsonPath: .status.confirmed
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: A person's SSH access. Deleting it revokes that; `hostward user audit` shows where the keys still work.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Who may log in where.
            type: object
            required:
            - login
            properties:
              login:
                type: string
                maxLength: 32
                pattern: ^[a-z_][-a-z0-9_.]{0,31}$
                description: The account's name on each host.
              keys:
                type: array
                maxItems: 64
                items:
                  type: string
                  maxLength: 8192
                description: Public keys, each a line as in an authorized_keys file, with any options. A bad one is left out,
                  and named.
              sudo:
                type: boolean
                description: Whether they may run anything as root, with no password.
                default: false
              groups:
                type: array
                maxItems: 16
                items:
                  type: string
                  maxLength: 32
                  pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,31}$
                description: Supplementary groups. A group that a host lacks is created.
              hostSelector:
                description: 'Narrows the hosts: those that the team holds or, in hostward-system, all. Left out: all of those.'
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    x-kubernetes-validations:
                    - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a key is not a valid label name
                    description: Labels that must be there with these values.
                  matchExpressions:
                    type: array
                    maxItems: 64
                    items:
                      description: One test of a label.
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The label's name.
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                          description: How the label relates to the values.
                        values:
                          type: array
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          description: The values, for In and NotIn.
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Tests that must all pass.
              expiresAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the keys and sudo stop working, by each host's own clock.
              keepLogins:
                type: boolean
                description: 'Whether open logins and running programs go on when the user expires, is deleted, or loses a
                  key, a group, sudo or a host. Left out: they are ended.'
                default: false
              revokedKeys:
                type: array
                maxItems: 64
                items:
                  type: string
                  maxLength: 50
                description: Fingerprints that `hostward user revoke --key` or `user add --replace` found on hosts but not
                  in `keys`, as after a restore. A host that the restore holds loses these too.
            x-kubernetes-validations:
            - rule: '!has(oldSelf.login) || (has(self.login) && self.login == oldSelf.login)'
              message: login cannot be changed
            - rule: self.login != 'root'
              message: 'root is the host''s own account: give a personal login, with sudo'
            - rule: '!has(self.keys) || self.keys.all(key, !key.contains(''PRIVATE KEY'') && !key.contains(''PuTTY-User-Key''))'
              message: 'keys holds a private key: give the public one, from the .pub file'
            - rule: '!has(self.keys) || self.keys.all(key, key.matches(r''^[^\n\r]*\s*$''))'
              message: each entry of keys must be one line
            - rule: '!has(self.expiresAt) || (self.expiresAt > timestamp(''1971-01-01T00:00:00Z'') && self.expiresAt < timestamp(''2200-01-01T00:00:00Z''))'
              message: expiresAt must be between the years 1971 and 2199
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              uid:
                type: integer
                format: int64
                description: The account's UID on every host.
              revision:
                type: string
                description: A hash of the desired account. Hosts report the revision that they have.
              hosts:
                type: integer
                format: int64
                description: How many hosts it applies to.
              confirmed:
                type: integer
                format: int64
                description: How many of those have confirmed this revision.
              stale:
                type: integer
                format: int64
                description: How many other hosts may still accept its keys.
              problems:
                type: array
                items:
                  description: A problem that keeps the user from being in effect on some hosts.
                  type: object
                  required:
                  - reason
                  - message
                  - host
                  properties:
                    reason:
                      type: string
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      description: The cause, for a person.
                    host:
                      type: string
                      description: One of the hosts.
                    hosts:
                      type: integer
                      format: int64
                      description: How many hosts have the problem.
                description: The first ten kinds of problem that hosts report.
              everGranted:
                description: All that the user has had since it was made or restored. A host that a restore holds loses only
                  what is here and no longer in the spec.
                type: object
                properties:
                  keyLines:
                    type: array
                    maxItems: 256
                    items:
                      type: string
                      maxLength: 21
                    description: A digest of each key together with its options.
                  sudo:
                    type: boolean
                    description: Whether any version had sudo.
                  groups:
                    type: array
                    maxItems: 256
                    items:
                      type: string
                      maxLength: 32
                      pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,31}$
                    description: The groups of all versions.
                  expiresAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: 'The latest expiry. Left out: some version had none.'
                  hostSelectors:
                    type: array
                    maxItems: 8
                    items:
                      description: A label selector. An empty one selects everything.
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          maxProperties: 64
                          additionalProperties:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          x-kubernetes-validations:
                          - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                            message: a key is not a valid label name
                          description: Labels that must be there with these values.
                        matchExpressions:
                          type: array
                          maxItems: 64
                          items:
                            description: One test of a label.
                            type: object
                            required:
                            - key
                            - operator
                            properties:
                              key:
                                type: string
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                description: The label's name.
                              operator:
                                type: string
                                enum:
                                - DoesNotExist
                                - Exists
                                - In
                                - NotIn
                                description: How the label relates to the values.
                              values:
                                type: array
                                maxItems: 256
                                items:
                                  type: string
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                description: The values, for In and NotIn.
                            x-kubernetes-validations:
                            - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              message: In and NotIn need values; Exists and DoesNotExist take none
                          description: Tests that must all pass.
                    description: The last few selectors.
