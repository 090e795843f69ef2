# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterinitlocks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ClusterInitLock
    listKind: ClusterInitLockList
    plural: clusterinitlocks
    singular: clusterinitlock
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Machine
      type: string
      jsonPath: .spec.machine
    - name: Initialized
      type: boolean
      jsonPath: .spec.initialized
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Says which machine runs `kubeadm init` for the HostwardCluster of the same name. Only the hub writes
          these.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The machine that was chosen, and whether it has succeeded.
            type: object
            properties:
              machine:
                type: string
                description: The HostwardMachine that runs `kubeadm init`.
              claim:
                type: string
                description: That machine's claim on its host. A later machine of the same name has another.
              chosenEndpoint:
                type: string
                description: The address of the cluster's endpoint, if Hostward 0.1.0 took it from that machine's host.
              apiProxy:
                type: boolean
                description: Whether the nodes reach the API through a proxy on their own loopback, and not at the cluster's
                  endpoint.
                default: false
              initialized:
                type: boolean
                description: Whether a node has joined. After that, no machine runs `kubeadm init`.
                default: false
            x-kubernetes-validations:
            - rule: '!oldSelf.?initialized.orValue(false) || self.?initialized.orValue(false)'
              message: a cluster that was initialized stays so
            default: {}
