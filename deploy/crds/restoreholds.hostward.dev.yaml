# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: restoreholds.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: RestoreHold
    listKind: RestoreHoldList
    plural: restoreholds
    singular: restorehold
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Kind
      type: string
      jsonPath: .spec.kind
    - name: Object
      type: string
      jsonPath: .spec.name
    - name: Reason
      type: string
      jsonPath: .spec.hold.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The details of a restore's hold on one object. The object's annotation is what holds it, with or without
          this.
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
            description: One object's hold.
            type: object
            required:
            - kind
            - name
            - hold
            properties:
              kind:
                type: string
                maxLength: 63
                description: The kind of the held object.
              name:
                type: string
                maxLength: 253
                description: The name of the held object. If its kind has namespaces, it is in the namespace of this RestoreHold.
              hold:
                description: Why the object is held.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs. It is empty on a cluster in which nothing has been found.
                  causes:
                    type: array
                    items:
                      type: string
                    description: Each cause, for a person.
                  purpose:
                    type: string
                    description: The words that lead up to the command that ends the hold.
                  expected:
                    description: What a host is compared with when it first connects.
                    type: object
                    properties:
                      claim:
                        type: string
                        description: The id of the claim whose install is on the host.
                      accounts:
                        type: string
                        description: A digest of the host's SSH accounts.
                      podNetwork:
                        type: string
                        description: The revision of the host's `pod-network` setting, if it is on a default pod network.
                      apiProxy:
                        type: string
                        description: The revision of the host's `api-proxy` setting, if its node uses that proxy.
                  restoredAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: On a cluster, the time of the restore. A node that was drained before then may have lost
                      its maintenance.
