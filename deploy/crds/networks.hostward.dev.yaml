# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: Network
    listKind: NetworkList
    plural: networks
    singular: network
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Definition
      type: string
      jsonPath: .spec.definition
    - name: Broker
      type: string
      jsonPath: .spec.broker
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
        description: Attaches a team's pools to a network that this hub, or another, lends out.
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
            description: Which pools are on which network.
            type: object
            required:
            - definition
            properties:
              definition:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The NetworkDefinition, at the hub that lends it.
              broker:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: 'The NetworkBroker that names that hub. Left out: this hub.'
              pools:
                type: array
                maxItems: 64
                items:
                  description: One pool on the network.
                  type: object
                  required:
                  - poolName
                  properties:
                    poolName:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      description: A HostPool of the same team.
                    bindingName:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: 'One of the definition''s bindings, which picks each host''s NIC. Left out: default.'
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - poolName
                description: The pools whose hosts get addresses.
              dhcpServerIp:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: '!self.contains('':'')'
                  message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                  message: write an IPv4 address, such as 10.20.0.5
                description: The team's own DHCP server. The network's DHCP host then relays to it, and answers nothing itself.
            x-kubernetes-validations:
            - rule: self.definition == oldSelf.definition
              message: definition cannot be changed
            - rule: has(self.broker) == has(oldSelf.broker) && (!has(self.broker) || self.broker == oldSelf.broker)
              message: broker cannot be changed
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
              bound:
                type: array
                items:
                  description: The state of one pool on the network.
                  type: object
                  required:
                  - poolName
                  - bindingName
                  properties:
                    poolName:
                      type: string
                      description: The pool.
                    bindingName:
                      type: string
                      description: The binding that the broker has for it.
                    addresses:
                      type: integer
                      format: int64
                      description: How many of its hosts have an address.
                description: The pools that the broker had bound when it last answered.
