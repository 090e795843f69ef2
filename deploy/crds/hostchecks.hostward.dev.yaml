# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostchecks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: HostCheck
    listKind: HostCheckList
    plural: hostchecks
    singular: hostcheck
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Host
      type: string
      jsonPath: .spec.host
    - name: Role
      type: string
      jsonPath: .spec.role
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Runs an install's preflight on a host, as a HostTask. `hostward host check` creates and deletes these.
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
            description: Which host to check, and for what.
            type: object
            required:
            - host
            - id
            properties:
              host:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The host.
              id:
                type: string
                maxLength: 10
                pattern: ^[0-9a-f]{10}$
                description: Ten random hex digits. They name the check's HostTask, in the host's journal too.
              role:
                type: string
                enum:
                - Worker
                - ControlPlane
                description: What the host would be.
                default: Worker
              cluster:
                description: 'The cluster that the host would join. Left out: a new one, with the default settings.'
                type: object
                required:
                - namespace
                - name
                properties:
                  namespace:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    description: Its team.
                  name:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: The HostwardCluster.
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a check cannot be changed; delete it and make another
