# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkbrokers.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: NetworkBroker
    listKind: NetworkBrokerList
    plural: networkbrokers
    singular: networkbroker
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: URL
      type: string
      jsonPath: .spec.url
    - name: Teams
      type: string
      jsonPath: .spec.namespaces
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Another hub that lends networks to this one's teams.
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
            description: Where the other hub is, how to trust it, and who may borrow from it.
            type: object
            required:
            - url
            - certificate
            - credentialsSecret
            properties:
              url:
                type: string
                maxLength: 300
                pattern: ^https://[-.:A-Za-z0-9\[\]]+/?$
                description: The other hub's HTTPS port, such as https://hub.example.com:7444.
              certificate:
                type: string
                minLength: 1
                maxLength: 16384
                description: The other hub's CA certificate, in PEM. No other is trusted.
              credentialsSecret:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: A Secret in hostward-system, whose key `token` holds a token of the other hub's store.
              namespaces:
                type: array
                maxItems: 1024
                items:
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The teams that may attach pools through it.
