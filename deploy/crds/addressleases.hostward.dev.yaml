# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addressleases.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: AddressLease
    listKind: AddressLeaseList
    plural: addressleases
    singular: addresslease
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Address
      type: string
      jsonPath: .spec.address
    - name: MAC
      type: string
      jsonPath: .spec.mac
    - name: Host
      type: string
      jsonPath: .spec.holder.host
    - name: Pool
      type: string
      jsonPath: .spec.holder.pool
    - name: Standing
      type: string
      jsonPath: .spec.standing
    - name: Free at
      type: string
      jsonPath: .spec.freeAt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: One address of a network, after which it is named. Only the hub writes these; deleting one frees it at
          once.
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
            description: One address and its holder.
            type: object
            required:
            - definition
            - address
            - mac
            - holder
            properties:
              definition:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The NetworkDefinition.
              address:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: '!self.contains('':'')'
                  message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                  message: write an IPv4 address, such as 10.20.0.5
                description: The address.
              mac:
                type: string
                maxLength: 17
                pattern: ^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$
                description: The MAC of the NIC that has the address.
              holder:
                description: The host that has the address, or last had it.
                type: object
                required:
                - pool
                - host
                properties:
                  pool:
                    type: string
                    maxLength: 381
                    description: The pool, as hub.team.pool.
                  host:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    description: The host, by its name at that hub.
              standing:
                type: string
                enum:
                - Bound
                - Detached
                - Quarantined
                description: 'Quarantined: kept, even if its pool is unbound, until the host is clean. Detached: its pool
                  is unbound, and it is not offered by DHCP, but it is kept until the machine that may still use it has gone.'
                default: Bound
              freeAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: Set once the address is released. It is no longer offered, and may be reused from this time,
                  when its last DHCP lease has expired.
            x-kubernetes-validations:
            - rule: self.definition == oldSelf.definition && self.address == oldSelf.address
              message: definition and address cannot be changed
        x-kubernetes-validations:
        - rule: self.metadata.name == self.spec.definition + '-' + self.spec.address.replace('.', '-')
          message: the name must be that of the definition and the address, such as lan-10-20-0-5
