# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepodranges.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: NodePodRange
    listKind: NodePodRangeList
    plural: nodepodranges
    singular: nodepodrange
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
    - name: Node
      type: string
      jsonPath: .spec.node
    - name: CIDR
      type: string
      jsonPath: .spec.cidr
    - name: Address
      type: string
      jsonPath: .spec.nodeAddress
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The pod addresses of one node on the default pod network. Only the hub writes these.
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
            description: Which addresses belong to the node's pods, and where traffic for them is sent.
            type: object
            required:
            - cluster
            - machine
            - cidr
            - nodeAddress
            properties:
              cluster:
                type: string
                description: The HostwardCluster.
              machine:
                type: string
                description: The HostwardMachine.
              cidr:
                type: string
                maxLength: 18
                description: The Node's `spec.podCIDR`.
              nodeAddress:
                type: string
                maxLength: 15
                description: The Node's internal IPv4 address.
              node:
                type: string
                description: The Node.
              adopted:
                type: boolean
                description: Whether the machine adopted the node. Such a node can outlive its machine, and then keeps its
                  range.
                default: false
