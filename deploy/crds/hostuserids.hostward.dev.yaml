# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostuserids.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: HostUserID
    listKind: HostUserIDList
    plural: hostuserids
    singular: hostuserid
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Team
      type: string
      jsonPath: .spec.namespace
    - name: User
      type: string
      jsonPath: .spec.name
    - name: Revoked
      type: boolean
      jsonPath: .spec.revoked
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A UID, named by its number. Only the hub writes these. It outlives its user, so that no UID is given
          twice.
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
            description: Whose UID it is or was.
            type: object
            required:
            - namespace
            - name
            properties:
              namespace:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The HostUser's namespace.
              name:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostUser's name.
              revoked:
                type: boolean
                description: Whether the user was revoked. Hosts keep the account of a user who is only missing, as after
                  a restore.
                default: false
              endLogins:
                type: boolean
                description: Whether hosts also end what the revoked user has running.
                default: false
              fromBackup:
                type: boolean
                description: Whether the revocation is older than a restore. It then covers only this UID, because the name
                  may have been given to a new user since. Any other revocation also covers that name's accounts with a UID
                  that the store lacks.
                default: false
            x-kubernetes-validations:
            - rule: '!oldSelf.revoked || self.revoked'
              message: a revocation cannot be taken back
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[1-9][0-9]{0,9}$')
          message: the name must be the UID
