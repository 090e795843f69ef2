# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentupgrades.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: AgentUpgrade
    listKind: AgentUpgradeList
    plural: agentupgrades
    singular: agentupgrade
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Build
      type: string
      jsonPath: .spec.build
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Done
      type: integer
      jsonPath: .status.current
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Hosts
      type: integer
      jsonPath: .status.total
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
        description: Gives hosts the hub's build of the agent, a few at a time. Deleting it lets those that have begun finish.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which hosts get the hub's agent, and how fast.
            type: object
            properties:
              selector:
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
              build:
                type: string
                maxLength: 16
                pattern: ^[0-9a-f]{16}$
                description: 'The build to install, which must be the hub''s. Left out: the hub writes its own here.'
              maxParallel:
                type: integer
                format: int64
                minimum: 1
                maximum: 1000
                description: How many hosts may upgrade at once. It begins with one, and each success allows one more.
                default: 20
              maxFailed:
                type: integer
                format: int64
                minimum: 0
                description: How many hosts may fail before no further one begins.
                default: 0
              connectTimeout:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: How long a new agent has to connect, before its host goes back to the old one.
                default: 3m
            x-kubernetes-validations:
            - rule: '!has(oldSelf.build) || (has(self.build) && self.build == oldSelf.build)'
              message: build cannot be changed
            - rule: '!has(self.connectTimeout) || (duration(self.connectTimeout) >= duration(''15s'') && duration(self.connectTimeout)
                <= duration(''1h''))'
              message: connectTimeout must be between 15s and 1h
            default: {}
          status:
            description: What the hub has observed. Each host's progress is in its HostTask.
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
              phase:
                type: string
                enum:
                - Running
                - Waiting
                - Halted
                - Succeeded
                - Superseded
                description: 'Where it is in its life. Waiting: only offline hosts are left. Superseded: the hub has another
                  build now.'
              total:
                type: integer
                format: int64
                description: How many hosts it selects.
              current:
                type: integer
                format: int64
                description: How many run the build.
              active:
                type: integer
                format: int64
                description: How many are upgrading.
              waiting:
                type: integer
                format: int64
                description: How many are online, and have not begun.
              offline:
                type: integer
                format: int64
                description: How many are offline, and are upgraded when they are back.
              failed:
                type: integer
                format: int64
                description: How many have failed, and kept their old agent.
              skipped:
                type: integer
                format: int64
                description: How many cannot be upgraded by the hub.
              attempt:
                type: integer
                format: int64
                description: The value of hostward.dev/attempt that this status speaks of.
