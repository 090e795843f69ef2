# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkbindingtables.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: NetworkBindingTable
    listKind: NetworkBindingTableList
    plural: networkbindingtables
    singular: networkbindingtable
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Relay
      type: string
      jsonPath: .spec.bindings.relay.server
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The pools that are bound to the NetworkDefinition of the same name. Only the hub writes these.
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
            description: The record, and the definition that it belongs to.
            type: object
            required:
            - definitionID
            properties:
              definitionID:
                type: string
                minLength: 1
                maxLength: 253
                description: The NetworkDefinition's annotation `hostward.dev/id`. A later definition of the same name ignores
                  this table.
              bindings:
                description: What the broker has recorded about one network.
                type: object
                properties:
                  pools:
                    type: object
                    additionalProperties:
                      description: One pool's entry in the table.
                      type: object
                      required:
                      - user
                      properties:
                        user:
                          type: string
                          description: Who bound the pool, as `Team:NAME` or `User:NAME`.
                        binding:
                          type: string
                          description: 'The binding''s name. Left out: the pool is unbound, and addresses are still kept for
                            its hosts.'
                        key:
                          type: string
                          description: The signer's key when the pool was bound. With it, a hub that is no longer listed can
                            still release addresses.
                    description: The pools, each by its name as `hub.team.pool`.
                  relay:
                    description: The team's DHCP server to which the network's requests are relayed.
                    type: object
                    required:
                    - team
                    - server
                    properties:
                      team:
                        type: string
                        description: The team, as `hub.namespace`.
                      server:
                        type: string
                        description: The server's address.
                  spent:
                    type: object
                    additionalProperties:
                      type: array
                      items:
                        type: integer
                        format: int64
                    description: By pool, the serial numbers of its latest challenges that were used and have not expired.
                  leaseSeconds:
                    type: integer
                    format: int64
                    description: The DHCP lease time that was last seen in the definition.
                  longerUntil:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the last DHCP lease expires that was offered before the lease time was lowered, or DHCP
                      was turned off.
