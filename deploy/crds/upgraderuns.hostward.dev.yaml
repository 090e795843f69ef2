# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: upgraderuns.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: UpgradeRun
    listKind: UpgradeRunList
    plural: upgraderuns
    singular: upgraderun
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Upgrade
      type: string
      jsonPath: .spec.upgrade
    - name: Outcome
      type: string
      jsonPath: .spec.outcome
    - name: Reason
      type: string
      jsonPath: .spec.reason
    - name: Ended
      type: date
      jsonPath: .spec.endedAt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The record that a ClusterUpgrade has begun, and of how it ended. Only the hub writes these.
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
            description: When an upgrade began, and how it ended.
            type: object
            required:
            - upgrade
            properties:
              upgrade:
                type: string
                description: The ClusterUpgrade.
              startedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When its checks had passed.
              endedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When it ended.
              outcome:
                type: string
                enum:
                - Pending
                - Running
                - Halted
                - Succeeded
                - Failed
                description: Succeeded or Failed. Left out until it has ended.
              reason:
                type: string
                description: Why it ended, in one word for programs.
              message:
                type: string
                description: Why it ended, for a person.
              attempt:
                type: integer
                format: int64
                description: The upgrade's hostward.dev/attempt when it ended. A higher one retries a failed upgrade.
                default: 0
