# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apiserversets.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ApiServerSet
    listKind: ApiServerSetList
    plural: apiserversets
    singular: apiserverset
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: First
      type: string
      jsonPath: .spec.servers[0].address
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The API servers of the HostwardCluster of the same name. Only the hub writes these.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The servers.
            type: object
            properties:
              servers:
                type: array
                maxItems: 32
                items:
                  description: The API server of one control plane.
                  type: object
                  required:
                  - machine
                  - address
                  - externalAddress
                  properties:
                    machine:
                      type: string
                      description: The HostwardMachine.
                    address:
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                      - rule: '!self.contains('':'')'
                        message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                      - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                        message: write an IPv4 address, such as 10.20.0.5
                      description: Where nodes reach it.
                    externalAddress:
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                      - rule: '!self.contains('':'')'
                        message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                      - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                        message: write an IPv4 address, such as 10.20.0.5
                      description: Where the hub reaches it.
                    vrrpAddress:
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                      - rule: '!self.contains('':'')'
                        message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                      - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                        message: write an IPv4 address, such as 10.20.0.5
                      description: Its host's own address on the network of the cluster's virtual IP.
                    joined:
                      type: boolean
                      description: Whether its install has ended. Nodes know it before that, and use it once it is ready.
                    leaving:
                      type: boolean
                      description: Whether its machine is being deleted. It is then used only if no other works.
                description: One for each control plane that has a host, oldest first.
            default: {}
