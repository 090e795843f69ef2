# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterlocks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ClusterLock
    listKind: ClusterLockList
    plural: clusterlocks
    singular: clusterlock
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Upgrade
      type: string
      jsonPath: .spec.upgrade.name
    - name: First slot
      type: string
      jsonPath: .spec.slots[0].node
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Who may disrupt the nodes of the HostwardCluster that has the same name. Only the hub writes these.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Who may disrupt which nodes now.
            type: object
            properties:
              slots:
                type: array
                items:
                  description: The right to disrupt one node.
                  type: object
                  required:
                  - node
                  - holder
                  - state
                  properties:
                    node:
                      type: string
                      description: The Node.
                    holder:
                      description: The object, in the same namespace, that asked for a disruption.
                      type: object
                      required:
                      - kind
                      - name
                      properties:
                        kind:
                          type: string
                          description: ClusterUpgrade, NodeMaintenance, or HostwardMachine for a machine's deletion.
                        name:
                          type: string
                          description: Its name.
                        id:
                          type: string
                          description: Its hostward.dev/id, which tells it from an earlier object of that name.
                    state:
                      type: string
                      enum:
                      - Admitted
                      - Reserved
                      - Active
                      - Joining
                      description: 'Admitted: the node is within its rollout''s budget, and a control plane has yet to pass
                        the quorum check. Reserved: a control plane has passed that check, and is checked again before it
                        goes down. Active: a control plane may be down at any moment. Joining: a new control plane is being
                        added to etcd.'
                    operation:
                      type: string
                      description: The NodeOperation. A plain maintenance and a join have none.
                    maintenance:
                      type: string
                      description: The NodeMaintenance that drains the node for an upgrade, and so makes the quorum check
                        for this slot.
                    bootID:
                      type: string
                      description: 'If the holder was ended after it had asked for a reboot: the boot that the node was in.'
                    keptUntil:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: The slot then outlasts its holder until this time, or until the node is in another boot.
                description: One for each node of an upgrade that is under way, and one for each other disruption of a control
                  plane.
              upgrade:
                description: The upgrade that runs in the cluster, or that ran last. Another may begin once this one has ended.
                type: object
                required:
                - name
                - run
                properties:
                  name:
                    type: string
                    description: The ClusterUpgrade.
                  run:
                    type: string
                    description: The id of its run.
                  atRisk:
                    type: array
                    items:
                      type: string
                    description: The machines whose nodes the upgrade may have broken. If one of these is deleted, the upgrade
                      halts.
                  attempt:
                    type: integer
                    format: int64
                    description: The upgrade's hostward.dev/attempt when that list was written. A retry forgets the deleted
                      machines.
            default: {}
