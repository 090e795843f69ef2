# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: restoreruns.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: RestoreRun
    listKind: RestoreRunList
    plural: restoreruns
    singular: restorerun
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Started
      type: date
      jsonPath: .spec.startedAt
    - name: Refused
      type: integer
      jsonPath: .spec.refusedCount
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The record of the restore that filled this store, so that the same command can finish it or repeat its
          result.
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
            description: One restore of a backup into this store.
            type: object
            required:
            - backup
            - options
            - startedAt
            properties:
              backup:
                type: string
                description: A digest that tells the backup from any other.
              options:
                description: The restore's flags.
                type: object
                properties:
                  stale:
                    type: boolean
                    description: Whether the old hub may have run on after the backup. It is false with --no-holds.
                  holdEveryHost:
                    type: boolean
                    description: Whether --hold-all was given.
                  revoked:
                    type: array
                    items:
                      type: string
                    description: The hosts that --revoke-host named.
              startedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the restore was first run.
              refusedCount:
                type: integer
                format: int64
                description: How many objects the store refused.
                default: 0
              refused:
                type: array
                items:
                  type: string
                description: Which objects those were, and why, for the first 50.
