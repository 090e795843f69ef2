# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeoperations.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: NodeOperation
    listKind: NodeOperationList
    plural: nodeoperations
    singular: nodeoperation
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
    - name: Job
      type: string
      jsonPath: .spec.job
    - name: Requester
      type: string
      jsonPath: .spec.requester.name
    - name: State
      type: string
      jsonPath: .spec.progress.state
    - name: Reason
      type: string
      jsonPath: .spec.progress.reason
    - name: Ended
      type: date
      jsonPath: .spec.progress.endedAt
    - name: Message
      type: string
      jsonPath: .spec.progress.message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: "One disruption of one node. Only the hub writes these.\n\n    An upgrade's operations are deleted with\
          \ the upgrade. Any other is deleted with its cluster, or when it ended\n    30 days ago and its requester has gone.\n\
          \    "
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
            description: Which job, on which node, and how far it has come.
            type: object
            required:
            - cluster
            - node
            - job
            - requester
            - run
            - progress
            properties:
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostwardCluster.
              node:
                type: string
                description: The Node's name in that cluster.
              job:
                type: string
                enum:
                - Upgrade
                - Reboot
                - Removal
                description: What is done to the node.
              requester:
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
              run:
                type: string
                description: Identifies the run. All operations of one upgrade have the same value.
              progress:
                description: How far an operation has come.
                type: object
                required:
                - state
                properties:
                  state:
                    type: string
                    enum:
                    - Pending
                    - Preparing
                    - Prepared
                    - Checking
                    - Draining
                    - Running
                    - Verifying
                    - RollingBack
                    - Recovering
                    - Returning
                    - Succeeded
                    - Failed
                    - Skipped
                    description: The current state.
                  since:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the operation entered that state.
                  tryNumber:
                    type: integer
                    format: int64
                    minimum: 1
                    maximum: 1000000000
                    description: 'Counts the tries, and so names their tasks. Left out: 1.'
                  failedInAttempt:
                    type: integer
                    format: int64
                    description: The requester's hostward.dev/attempt when the operation failed. Left out if it has not failed.
                  attemptUnknown:
                    type: boolean
                    description: Whether the operation was cancelled in its requester's absence. If a restore brings the requester
                      back, the attempt that it has then becomes `failedInAttempt`, so that only a later retry reopens the
                      operation.
                  reason:
                    type: string
                    description: The cause of a failure or a delay, in one word for programs.
                  message:
                    type: string
                    description: The same cause, for a person.
                  task:
                    type: string
                    description: The HostTask that ended last, with its exit codes and output.
                  startedAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the disruption began.
                  endedAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the operation ended.
                  wave:
                    type: integer
                    format: int64
                    description: The node's wave in a rollout, counted from 0.
                  controlPlane:
                    type: boolean
                    description: Whether the node was a control plane when the disruption began.
                  firstControlPlane:
                    type: boolean
                    description: Whether this node does the cluster-wide part of the job, such as `kubeadm upgrade apply`.
                  startBefore:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: The host declines the task after this time, at which the window closes.
                  deadline:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the operation counts as failed, if the node is not back.
                  bootID:
                    type: string
                    description: The Node's boot id when the task was created.
                  heartbeat:
                    type: string
                    description: The renewal time of the Node's Lease when this state began. A later renewal proves that the
                      kubelet is alive.
                  healthySince:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: Since when the node has looked healthy while it is being verified.
                  nextState:
                    type: string
                    enum:
                    - Pending
                    - Preparing
                    - Prepared
                    - Checking
                    - Draining
                    - Running
                    - Verifying
                    - RollingBack
                    - Recovering
                    - Returning
                    - Succeeded
                    - Failed
                    - Skipped
                    description: The state that follows Returning.
                  passedTests:
                    type: array
                    items:
                      type: string
                      enum:
                      - PodStart
                      - PodToPod
                      - Service
                      - DNS
                      - Kubelet
                      - NetworkPolicy
                    description: The tests that the node passed before its drain. Only these can fail the operation.
                  checkNotes:
                    type: string
                    description: What the check before the drain said of the other tests.
              machine:
                type: string
                description: The node's HostwardMachine.
              machineID:
                type: string
                description: That machine's hostward.dev/id.
            x-kubernetes-validations:
            - rule: '!has(oldSelf.cluster) || (has(self.cluster) && self.cluster == oldSelf.cluster)'
              message: cluster cannot be changed
            - rule: '!has(oldSelf.job) || (has(self.job) && self.job == oldSelf.job)'
              message: job cannot be changed
            - rule: '!has(oldSelf.requester) || (has(self.requester) && self.requester == oldSelf.requester)'
              message: requester cannot be changed
            - rule: '!has(oldSelf.run) || (has(self.run) && self.run == oldSelf.run)'
              message: run cannot be changed
