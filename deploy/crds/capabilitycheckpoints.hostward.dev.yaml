# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capabilitycheckpoints.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: CapabilityCheckpoint
    listKind: CapabilityCheckpointList
    plural: capabilitycheckpoints
    singular: capabilitycheckpoint
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Parts
      type: integer
      jsonPath: .spec.parts
    - name: Saved
      type: date
      jsonPath: .spec.savedAt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: What a capability has collected, as the hub saves it. It goes with its cluster.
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
            description: One part of a checkpoint. The first part names the others, and is written last.
            type: object
            required:
            - format
            - digest
            - parts
            - savedAt
            - asOf
            - data
            properties:
              format:
                type: integer
                format: int64
                description: The version of the data's form.
              digest:
                type: string
                description: The SHA-256 of all parts' data.
              parts:
                type: integer
                format: int64
                minimum: 1
                maximum: 256
                description: How many parts there are.
              savedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When it was written.
              asOf:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When its items were last known to be right.
              data:
                type: string
                format: byte
                not:
                  pattern: '[^A-Za-z0-9+/=]'
                description: A piece of the items, as JSON in zlib.
