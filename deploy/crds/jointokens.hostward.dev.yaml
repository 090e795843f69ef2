# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jointokens.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: JoinToken
    listKind: JoinTokenList
    plural: jointokens
    singular: jointoken
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Used
      type: integer
      jsonPath: .spec.used
    - name: Uses
      type: integer
      jsonPath: .spec.uses
    - name: Expires
      type: string
      jsonPath: .spec.expiresAt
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
        description: Lets a number of hosts enrol, for a time.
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
            description: Who may enrol with this token.
            type: object
            required:
            - secretHash
            - expiresAt
            properties:
              secretHash:
                type: string
                pattern: ^[0-9a-f]{64}$
                description: The SHA-256 of the token's secret, in hex. The secret itself is not stored.
              expiresAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the token stops working. Hosts that have enrolled are not affected.
              uses:
                type: integer
                format: int64
                minimum: 1
                description: How many hosts may enrol with it.
                default: 1
              labels:
                type: object
                maxProperties: 64
                additionalProperties:
                  type: string
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                x-kubernetes-validations:
                - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  message: a key is not a valid label name
                description: Labels that each of its hosts gets.
              autoApprove:
                type: boolean
                description: Whether its hosts are approved as they enrol.
                default: false
              cluster:
                description: The HostwardCluster whose agent may enrol. Such a token enrols no host, and is deleted when it
                  expires.
                type: object
                required:
                - namespace
                - name
                properties:
                  namespace:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    description: The team.
                  name:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: The cluster.
                  uid:
                    type: string
                    description: Its UID, so that the token is no good for a later cluster of that name.
              used:
                type: integer
                format: int64
                minimum: 0
                description: How many hosts have enrolled with it. Set by the hub.
                default: 0
              reserved:
                type: array
                items:
                  type: string
                description: Fingerprints of keys that were counted and whose Host may not exist yet. Set by the hub.
            x-kubernetes-validations:
            - rule: '!has(oldSelf.secretHash) || (has(self.secretHash) && self.secretHash == oldSelf.secretHash)'
              message: secretHash cannot be changed
            - rule: self.used >= oldSelf.used
              message: used cannot be lowered; to let more hosts enrol, raise uses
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
