# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustercapabilities.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ClusterCapability
    listKind: ClusterCapabilityList
    plural: clustercapabilities
    singular: clustercapability
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: Capability
      type: string
      jsonPath: .spec.capability
    - name: Enabled
      type: boolean
      jsonPath: .status.sync.enabled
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
        description: Turns an add-on on in a cluster. Deleting it is an uninstall.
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
            description: Which capability runs in which cluster, and how.
            type: object
            required:
            - cluster
            - capability
            properties:
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostwardCluster.
              capability:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: One of those that `hostward capability info` lists.
              config:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The capability's own settings.
              uninstall:
                description: Set this to stop the capability at once, and remove it later. Unset it to cancel that, or to
                  install again.
                type: object
                properties:
                  initialDelay:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: 'How long after `requestedAt` nothing is removed. Left out: no time.'
                  deleteStoredData:
                    type: boolean
                    description: Whether to delete what the hub has stored of it.
                  requestedAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the hub first saw this. Set by the hub.
                x-kubernetes-validations:
                - rule: '!has(self.requestedAt) || self.requestedAt < timestamp(''3000-01-01T00:00:00Z'')'
                  message: requestedAt is too far ahead; leave it out
            x-kubernetes-validations:
            - rule: '!has(oldSelf.cluster) || (has(self.cluster) && self.cluster == oldSelf.cluster)'
              message: cluster cannot be changed
            - rule: '!has(oldSelf.capability) || (has(self.capability) && self.capability == oldSelf.capability)'
              message: capability cannot be changed
          status:
            description: What the hub has observed. Every condition but Ready is reported by the cluster agent.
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
              sync:
                description: What the cluster agent last reported about the capability.
                type: object
                required:
                - at
                properties:
                  at:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the report came.
                  enabled:
                    type: boolean
                    description: Whether the capability runs.
                  revision:
                    type: string
                    description: The revision of the configuration that the agent has.
                  generation:
                    type: integer
                    format: int64
                    description: The generation that this configuration is up to date with, if it is.
                  error:
                    type: string
                    description: Why the agent could not take the configuration.
                  agentTooOld:
                    type: boolean
                    description: Whether that is because the agent does not have this capability.
              uninstall:
                description: The latest uninstall. It is kept after it has ended.
                type: object
                required:
                - state
                - requestedAt
                - dueAt
                - progress
                properties:
                  state:
                    type: string
                    enum:
                    - Pending
                    - Running
                    - Completed
                    - Failed
                    - Canceled
                    description: The state. An uninstall that has Failed is tried again.
                  requestedAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When it was asked for.
                  dueAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When its delay ends.
                  progress:
                    description: 'How far an uninstall is. Its three steps are: the agent stops, the delay ends, and the rest
                      is removed.'
                    type: object
                    required:
                    - current
                    - total
                    properties:
                      current:
                        type: integer
                        format: int64
                        description: How many steps are done.
                      total:
                        type: integer
                        format: int64
                        description: How many steps there are.
                  deleteStoredData:
                    type: boolean
                    description: Whether it deletes the stored data.
                  stopped:
                    type: boolean
                    description: Whether the agent has confirmed that the capability no longer runs, or there is no agent
                      to wait for.
                  committed:
                    type: boolean
                    description: Whether removing has begun, so that it can no longer be cancelled.
                  logs:
                    type: array
                    maxItems: 50
                    items:
                      description: One thing that happened.
                      type: object
                      required:
                      - timestamp
                      - level
                      - message
                      properties:
                        timestamp:
                          type: string
                          format: date-time
                          pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                          not:
                            pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                          description: When it happened.
                        level:
                          type: string
                          enum:
                          - error
                          - info
                          - warning
                          description: How severe it is.
                        message:
                          type: string
                          description: What happened.
                    description: What happened, with the newest last.
                  transitions:
                    type: array
                    maxItems: 50
                    items:
                      description: One change of state.
                      type: object
                      required:
                      - timestamp
                      - state
                      properties:
                        timestamp:
                          type: string
                          format: date-time
                          pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                          not:
                            pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                          description: When the state changed.
                        state:
                          type: string
                          enum:
                          - Pending
                          - Running
                          - Completed
                          - Failed
                          - Canceled
                          description: The new state.
                    description: The states that it has had.
        x-kubernetes-validations:
        - rule: '!has(oldSelf.spec.uninstall) || has(self.spec.uninstall) || !has(oldSelf.status) || !has(oldSelf.status.uninstall)
            || !has(oldSelf.status.uninstall.committed) || oldSelf.status.uninstall.state == ''Completed'''
          message: the uninstall has begun to remove things, and can no longer be cancelled
