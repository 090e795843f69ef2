# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemaintenances.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: NodeMaintenance
    listKind: NodeMaintenanceList
    plural: nodemaintenances
    singular: nodemaintenance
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
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Drained
      type: string
      jsonPath: .status.conditions[?(@.type=="Drained")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: 'Takes a node out of service: warns its workloads, cordons it and drains it. Deleting it puts the node
          back.'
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
            description: Which node to take out of service, and how.
            type: object
            required:
            - cluster
            - node
            properties:
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostwardCluster.
              node:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The Node's name in it.
              reason:
                type: string
                maxLength: 256
                description: Why. Workloads are told this.
                default: Maintenance
              noticePeriod:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: 'How long workloads have from the notice to the first eviction. Left out: 30s, or none if no
                  pod runs there.'
              maxNoticePeriod:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: The longest notice that a pod gets by its annotation hostward.dev/notice-period.
                default: 15m
              drainTimeout:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: How long evictions may take. After that the notice is withdrawn and the node is uncordoned.
                default: 10m
              willReturn:
                type: boolean
                description: Whether the node is expected back. Workloads are told this.
                default: true
              reboot:
                type: boolean
                description: Whether to reboot the host once it is drained, and to put the node back in service when it is
                  Ready again.
                default: false
              evictUnmanagedPods:
                type: boolean
                description: Consent to evict pods that no controller will make again.
                default: false
              deleteEmptyDirData:
                type: boolean
                description: Consent to evict pods with an emptyDir volume, whose data is then lost.
                default: false
              keepPods:
                type: boolean
                description: 'Warn and cordon, and evict nothing: for a node whose pods have nowhere to go. It then counts
                  as drained.'
                default: false
            x-kubernetes-validations:
            - rule: '!has(oldSelf.cluster) || (has(self.cluster) && self.cluster == oldSelf.cluster)'
              message: cluster cannot be changed
            - rule: '!has(oldSelf.node) || (has(self.node) && self.node == oldSelf.node)'
              message: node cannot be changed
            - rule: '!has(oldSelf.reboot) || (has(self.reboot) && self.reboot == oldSelf.reboot)'
              message: reboot cannot be changed
            - rule: '!self.reboot || self.willReturn'
              message: 'a node that is rebooted will return: leave willReturn out'
            - rule: duration(self.drainTimeout) > duration('0s')
              message: drainTimeout must be more than 0s
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              phase:
                type: string
                enum:
                - Pending
                - Notifying
                - Draining
                - Drained
                - Rebooting
                - Withdrawing
                - Succeeded
                - Failed
                description: The phase. In Succeeded and Failed the node is as it was found.
              notifiedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the notice was put on the Node.
              deadline:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the notice period ends.
              drainingSince:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: What drainTimeout counts from.
              newestPod:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the newest pod that was there at the cordon was made, by the cluster's own clock.
              podsLeft:
                type: integer
                format: int64
                description: How many pods have yet to leave.
              blockers:
                type: array
                items:
                  description: A pod that has not left.
                  type: object
                  required:
                  - pod
                  - reason
                  properties:
                    pod:
                      type: string
                      description: Its namespace and name.
                    reason:
                      type: string
                      description: DisruptionBudget, Unmanaged, EmptyDir, Refused or Terminating.
                    budgets:
                      type: array
                      items:
                        type: string
                      description: The PodDisruptionBudgets, in its namespace, that keep it.
                    message:
                      type: string
                      description: The cause, for a person.
                description: The first 20 of them.
              waitsFor:
                type: array
                items:
                  type: string
                description: 'With QuorumAtRisk: the control planes whose operations must end first. Empty if one has to be
                  mended.'
              attempt:
                type: integer
                format: int64
                description: The value of hostward.dev/attempt that this status is about.
