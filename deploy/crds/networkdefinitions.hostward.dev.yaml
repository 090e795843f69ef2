# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkdefinitions.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: NetworkDefinition
    listKind: NetworkDefinitionList
    plural: networkdefinitions
    singular: networkdefinition
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: CIDR
      type: string
      jsonPath: .spec.cidr
    - name: Site
      type: string
      jsonPath: .spec.site
    - name: Leased
      type: integer
      jsonPath: .status.leased
    - name: Free
      type: integer
      jsonPath: .status.free
    - name: DHCP
      type: string
      jsonPath: .status.conditions[?(@.type=="DhcpServing")].reason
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
        description: 'A network that this hub lends out. Hostward does not configure switches: the cables are yours.'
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
            description: The network, and who may borrow from it.
            type: object
            required:
            - cidr
            properties:
              cidr:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: '!self.contains('':'')'
                  message: 'IPv6 is not supported: write an IPv4 network from /8 to /30, such as 10.20.0.0/24'
                - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}/([89]|[12][0-9]|30)$')
                  message: write an IPv4 network from /8 to /30, such as 10.20.0.0/24
                description: The network, such as 10.20.0.0/24.
              site:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: Where the network is. The ranges of one site's definitions may not overlap; those of two sites
                  may.
              range:
                description: 'The addresses that are lent. Left out: all of the network''s.'
                type: object
                required:
                - start
                - end
                properties:
                  start:
                    type: string
                    maxLength: 64
                    x-kubernetes-validations:
                    - rule: '!self.contains('':'')'
                      message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                    - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                      message: write an IPv4 address, such as 10.20.0.5
                    description: The first address.
                  end:
                    type: string
                    maxLength: 64
                    x-kubernetes-validations:
                    - rule: '!self.contains('':'')'
                      message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                    - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                      message: write an IPv4 address, such as 10.20.0.5
                    description: The last address.
                x-kubernetes-validations:
                - rule: (int(self.start.split('.')[0]) * 16777216 + int(self.start.split('.')[1]) * 65536 + int(self.start.split('.')[2])
                    * 256 + int(self.start.split('.')[3]) * 1) <= (int(self.end.split('.')[0]) * 16777216 + int(self.end.split('.')[1])
                    * 65536 + int(self.end.split('.')[2]) * 256 + int(self.end.split('.')[3]) * 1)
                  message: start must not come after end
              gateway:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: '!self.contains('':'')'
                  message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                  message: write an IPv4 address, such as 10.20.0.5
                description: The default route that hosts are told. It is never lent.
              dns:
                type: array
                maxItems: 8
                items:
                  type: string
                  maxLength: 64
                  x-kubernetes-validations:
                  - rule: '!self.contains('':'')'
                    message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                  - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                    message: write an IPv4 address, such as 10.20.0.5
                description: The name servers that hosts are told. They are never lent.
              reserved:
                type: array
                maxItems: 256
                items:
                  description: An address that is kept for one purpose.
                  type: object
                  required:
                  - address
                  properties:
                    address:
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                      - rule: '!self.contains('':'')'
                        message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                      - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                        message: write an IPv4 address, such as 10.20.0.5
                      description: The address.
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: What it is for, such as a control plane's virtual address.
                    mac:
                      type: string
                      maxLength: 17
                      pattern: ^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$
                      description: 'The MAC of the one NIC that may have the address. Left out: no host is ever offered it.'
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - address
                description: Addresses in the range that are kept back.
              bindings:
                type: array
                maxItems: 32
                items:
                  description: "A rule that picks a host's NIC.\n\n    Of the NICs that match, one with the default route\
                    \ is taken, or else the first.\n    "
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: The name by which a Network refers to this binding.
                    interface:
                      type: string
                      maxLength: 32
                      pattern: ^[-A-Za-z0-9_.*?]+$
                      description: 'The NIC''s name, in which * and ? are wildcards. Left out: any.'
                    macPrefix:
                      type: string
                      maxLength: 17
                      pattern: ^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){0,5}$
                      description: 'The prefix of the NIC''s MAC. Left out: any.'
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
                description: 'The rules by which a pool''s hosts'' NICs may be picked. Left out: one, named default, that
                  matches any NIC.'
              users:
                type: array
                maxItems: 128
                items:
                  description: Someone who may call the broker about this network.
                  type: object
                  required:
                  - kind
                  - name
                  properties:
                    kind:
                      type: string
                      enum:
                      - Group
                      - Team
                      - User
                      description: 'Team: a namespace of this hub, whose pools need no signer. User, Group: as this hub''s
                        store knows them.'
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: The name.
                description: Who may attach pools. Removing a user detaches nothing.
              signers:
                type: array
                maxItems: 128
                items:
                  description: Another hub that is trusted to sign for its own pools. `hostward network identity` prints both
                    values there.
                  type: object
                  required:
                  - hub
                  - publicKey
                  properties:
                    hub:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: The hub's name, with which its pools' names begin.
                    publicKey:
                      type: string
                      maxLength: 44
                      pattern: ^[A-Za-z0-9+/]{43}=$
                      description: The hub's Ed25519 key, in base64.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - hub
                description: The other hubs whose pools may be attached.
              dhcp:
                description: 'Where dnsmasq runs. Left out: there is no DHCP.'
                type: object
                required:
                - host
                - interface
                properties:
                  host:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    description: An enrolled host that has dnsmasq, and an address of its own on the network.
                  interface:
                    type: string
                    maxLength: 15
                    pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.]{0,14}$
                    description: That host's NIC on the network.
                  leaseTime:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: 'The DHCP lease time. A released address is not reused for this long. Left out: 1h.'
                x-kubernetes-validations:
                - rule: '!has(self.leaseTime) || (duration(self.leaseTime) >= duration(''2m'') && duration(self.leaseTime)
                    <= duration(''720h''))'
                  message: leaseTime must be from 2m to 720h
            x-kubernetes-validations:
            - rule: self.cidr == oldSelf.cidr
              message: cidr cannot be changed
            - rule: has(self.site) == has(oldSelf.site) && (!has(self.site) || self.site == oldSelf.site)
              message: site cannot be changed
            - rule: '!has(self.gateway) || ((int(self.gateway.split(''.'')[0]) * 16777216 + int(self.gateway.split(''.'')[1])
                * 65536 + int(self.gateway.split(''.'')[2]) * 256 + int(self.gateway.split(''.'')[3]) * 1) / [16777216, 8388608,
                4194304, 2097152, 1048576, 524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256,
                128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1]) - 8] == (int(self.cidr.split(''/'')[0].split(''.'')[0])
                * 16777216 + int(self.cidr.split(''/'')[0].split(''.'')[1]) * 65536 + int(self.cidr.split(''/'')[0].split(''.'')[2])
                * 256 + int(self.cidr.split(''/'')[0].split(''.'')[3]) * 1) / [16777216, 8388608, 4194304, 2097152, 1048576,
                524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1])
                - 8])'
              message: gateway is outside cidr
            - rule: '!has(self.range) || (((int(self.range.start.split(''.'')[0]) * 16777216 + int(self.range.start.split(''.'')[1])
                * 65536 + int(self.range.start.split(''.'')[2]) * 256 + int(self.range.start.split(''.'')[3]) * 1) / [16777216,
                8388608, 4194304, 2097152, 1048576, 524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512,
                256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1]) - 8] == (int(self.cidr.split(''/'')[0].split(''.'')[0])
                * 16777216 + int(self.cidr.split(''/'')[0].split(''.'')[1]) * 65536 + int(self.cidr.split(''/'')[0].split(''.'')[2])
                * 256 + int(self.cidr.split(''/'')[0].split(''.'')[3]) * 1) / [16777216, 8388608, 4194304, 2097152, 1048576,
                524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1])
                - 8]) && ((int(self.range.end.split(''.'')[0]) * 16777216 + int(self.range.end.split(''.'')[1]) * 65536 +
                int(self.range.end.split(''.'')[2]) * 256 + int(self.range.end.split(''.'')[3]) * 1) / [16777216, 8388608,
                4194304, 2097152, 1048576, 524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256,
                128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1]) - 8] == (int(self.cidr.split(''/'')[0].split(''.'')[0])
                * 16777216 + int(self.cidr.split(''/'')[0].split(''.'')[1]) * 65536 + int(self.cidr.split(''/'')[0].split(''.'')[2])
                * 256 + int(self.cidr.split(''/'')[0].split(''.'')[3]) * 1) / [16777216, 8388608, 4194304, 2097152, 1048576,
                524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1])
                - 8]))'
              message: range is outside cidr
            - rule: '!has(self.reserved) || !self.reserved.exists(r, has(self.gateway) && r.address == self.gateway)'
              message: a reserved address is the gateway
              messageExpression: '''the reserved address %s is the gateway''.format([self.reserved.filter(r, has(self.gateway)
                && r.address == self.gateway)[0].address])'
            - rule: '!has(self.reserved) || !self.reserved.exists(r, !(has(self.range) ? (int(self.range.start.split(''.'')[0])
                * 16777216 + int(self.range.start.split(''.'')[1]) * 65536 + int(self.range.start.split(''.'')[2]) * 256 +
                int(self.range.start.split(''.'')[3]) * 1) <= (int(r.address.split(''.'')[0]) * 16777216 + int(r.address.split(''.'')[1])
                * 65536 + int(r.address.split(''.'')[2]) * 256 + int(r.address.split(''.'')[3]) * 1) && (int(r.address.split(''.'')[0])
                * 16777216 + int(r.address.split(''.'')[1]) * 65536 + int(r.address.split(''.'')[2]) * 256 + int(r.address.split(''.'')[3])
                * 1) <= (int(self.range.end.split(''.'')[0]) * 16777216 + int(self.range.end.split(''.'')[1]) * 65536 + int(self.range.end.split(''.'')[2])
                * 256 + int(self.range.end.split(''.'')[3]) * 1) : ((int(r.address.split(''.'')[0]) * 16777216 + int(r.address.split(''.'')[1])
                * 65536 + int(r.address.split(''.'')[2]) * 256 + int(r.address.split(''.'')[3]) * 1) / [16777216, 8388608,
                4194304, 2097152, 1048576, 524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256,
                128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1]) - 8] == (int(self.cidr.split(''/'')[0].split(''.'')[0])
                * 16777216 + int(self.cidr.split(''/'')[0].split(''.'')[1]) * 65536 + int(self.cidr.split(''/'')[0].split(''.'')[2])
                * 256 + int(self.cidr.split(''/'')[0].split(''.'')[3]) * 1) / [16777216, 8388608, 4194304, 2097152, 1048576,
                524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1])
                - 8])))'
              message: a reserved address is outside the range that is lent
              messageExpression: '''the reserved address %s is outside the range that is lent''.format([self.reserved.filter(r,
                !(has(self.range) ? (int(self.range.start.split(''.'')[0]) * 16777216 + int(self.range.start.split(''.'')[1])
                * 65536 + int(self.range.start.split(''.'')[2]) * 256 + int(self.range.start.split(''.'')[3]) * 1) <= (int(r.address.split(''.'')[0])
                * 16777216 + int(r.address.split(''.'')[1]) * 65536 + int(r.address.split(''.'')[2]) * 256 + int(r.address.split(''.'')[3])
                * 1) && (int(r.address.split(''.'')[0]) * 16777216 + int(r.address.split(''.'')[1]) * 65536 + int(r.address.split(''.'')[2])
                * 256 + int(r.address.split(''.'')[3]) * 1) <= (int(self.range.end.split(''.'')[0]) * 16777216 + int(self.range.end.split(''.'')[1])
                * 65536 + int(self.range.end.split(''.'')[2]) * 256 + int(self.range.end.split(''.'')[3]) * 1) : ((int(r.address.split(''.'')[0])
                * 16777216 + int(r.address.split(''.'')[1]) * 65536 + int(r.address.split(''.'')[2]) * 256 + int(r.address.split(''.'')[3])
                * 1) / [16777216, 8388608, 4194304, 2097152, 1048576, 524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096,
                2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1]) - 8] == (int(self.cidr.split(''/'')[0].split(''.'')[0])
                * 16777216 + int(self.cidr.split(''/'')[0].split(''.'')[1]) * 65536 + int(self.cidr.split(''/'')[0].split(''.'')[2])
                * 256 + int(self.cidr.split(''/'')[0].split(''.'')[3]) * 1) / [16777216, 8388608, 4194304, 2097152, 1048576,
                524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1])
                - 8])))[0].address])'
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
              leased:
                type: integer
                format: int64
                description: How many addresses are leased, or released and not yet reusable.
              free:
                type: integer
                format: int64
                description: How many addresses can still be leased to any host.
              pools:
                type: array
                items:
                  type: string
                description: The pools that are bound, as hub.team.pool.
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')
          message: the name must be a DNS label
