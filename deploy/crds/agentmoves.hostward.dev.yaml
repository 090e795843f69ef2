# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentmoves.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: AgentMove
    listKind: AgentMoveList
    plural: agentmoves
    singular: agentmove
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: To
      type: string
      jsonPath: .spec.host
    - name: Moved
      type: integer
      jsonPath: .status.moved
    - name: Told
      type: integer
      jsonPath: .status.told
    - name: Agents
      type: integer
      jsonPath: .status.total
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
        description: Tells every agent the hub's new address. Each keeps the old one until this hub admits it at the new one.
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
            description: The hub's new address.
            type: object
            required:
            - host
            properties:
              host:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9:]([-a-z0-9.:]*[a-z0-9:])?$
                description: A DNS name or an IP address.
              linkPort:
                type: integer
                format: int64
                minimum: 1
                maximum: 65535
                description: The port for agents.
                default: 7443
              webPort:
                type: integer
                format: int64
                minimum: 1
                maximum: 65535
                description: The HTTPS port, from which hosts download the agent.
                default: 7444
          status:
            description: What the hub has observed. Each agent's progress is the condition Moved of its Host or cluster.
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
              total:
                type: integer
                format: int64
                description: How many agents there are, of hosts and of clusters.
              moved:
                type: integer
                format: int64
                description: How many have connected at the new address.
              told:
                type: integer
                format: int64
                description: How many have stored it, and use the old one until it works.
              untold:
                type: integer
                format: int64
                description: How many do not have it.
        x-kubernetes-validations:
        - rule: self.metadata.name == 'hub'
          message: a hub has one address, so the name must be hub
