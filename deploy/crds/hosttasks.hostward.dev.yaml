# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hosttasks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: HostTask
    listKind: HostTaskList
    plural: hosttasks
    singular: hosttask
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
    - name: Action
      type: string
      jsonPath: .spec.action
    - name: Phase
      type: string
      jsonPath: .status.phase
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
        description: One job that runs once on a host. Only the hub writes these.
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
            description: What to do, by reference. The steps are worked out when the task is delivered, so no secret is kept
              here.
            type: object
            required:
            - host
            - action
            properties:
              host:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The host.
              action:
                type: string
                enum:
                - Install
                - Preflight
                - Adopt
                - CleanUp
                - Reboot
                - Prepare
                - Upgrade
                - RollBack
                - UpgradeAgent
                - Check
                - Stop
                description: The job.
              claimID:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The host's claim that it belongs to, if its action needs one. It is then delivered only while
                  that claim is the host's latest.
              attempt:
                type: integer
                format: int64
                minimum: 1
                description: Counts the tries at this job.
                default: 1
              owner:
                description: The resource that asked for the task. If its kind is a team's, it is in the task's namespace.
                type: object
                required:
                - kind
                - name
                properties:
                  kind:
                    type: string
                    maxLength: 63
                    description: Its kind.
                  name:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: Its name.
              machine:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The machine whose host it is.
              maintenance:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The NodeMaintenance that asks for the reboot.
              upgrade:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The ClusterUpgrade that it is a part of.
              check:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The ClusterCheck that it is a part of.
              probe:
                description: 'The test traffic that a check''s task sends. Left out: the task finds out the host''s pause
                  image.'
                type: object
                required:
                - podUID
                - address
                properties:
                  podUID:
                    type: string
                    maxLength: 64
                    description: The pod from whose network namespace it is sent.
                  address:
                    type: string
                    maxLength: 45
                    pattern: ^[0-9A-Fa-f.:]*$
                    description: That pod's address.
                  peers:
                    type: array
                    maxItems: 8
                    items:
                      description: A pod to send test traffic to.
                      type: object
                      required:
                      - node
                      - address
                      properties:
                        node:
                          type: string
                          maxLength: 253
                          description: Its node.
                        address:
                          type: string
                          maxLength: 45
                          pattern: ^[0-9A-Fa-f.:]*$
                          description: Its address.
                    description: The pods to reach.
                  service:
                    type: string
                    maxLength: 45
                    pattern: ^[0-9A-Fa-f.:]*$
                    description: The address of the check's own Service.
                  apiService:
                    type: string
                    maxLength: 45
                    pattern: ^[0-9A-Fa-f.:]*$
                    description: The address of the Service `kubernetes`.
                  apiPort:
                    type: integer
                    format: int64
                    description: Its port.
                  expectsProxy:
                    type: boolean
                    description: Whether something is known to route Services. If not, a first failure ends the tests that
                      need them.
                  dns:
                    type: boolean
                    description: Whether to ask the cluster's DNS.
                  gateway:
                    type: string
                    maxLength: 45
                    pattern: ^[0-9A-Fa-f.:]*$
                    description: The pod's gateway, one of whose ports the check's NetworkPolicy denies to the pod.
              build:
                type: string
                maxLength: 16
                pattern: ^[0-9a-f]{16}$
                description: The build of the agent that it installs.
              connectTimeout:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: How long that agent has to connect, before the host goes back to the old one.
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a task cannot be changed
            - rule: 'self.action == ''UpgradeAgent'' ? has(self.build) && has(self.connectTimeout) : has(self.claimID) ||
                has(self.owner)'
              message: claimID is required, or an owner; or, to upgrade an agent, build and connectTimeout
          status:
            description: What the host has reported.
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
                - Running
                - Succeeded
                - Failed
                - TimedOut
                - Uncertain
                - Cancelled
                description: 'Where it is in its life. Uncertain: the agent stopped during a step that is not safe to repeat.'
              stepCount:
                type: integer
                format: int64
                description: How many steps it has.
              nodeStartStep:
                type: integer
                format: int64
                description: 'For an install that runs bootstrap data: the number of the first step that may start a node.'
              steps:
                type: array
                items:
                  description: One step.
                  type: object
                  required:
                  - number
                  - name
                  - phase
                  properties:
                    number:
                      type: integer
                      format: int64
                      description: Its place in the task. The first is 1.
                    name:
                      type: string
                      description: What it does.
                    phase:
                      type: string
                      enum:
                      - Pending
                      - Running
                      - Succeeded
                      - Failed
                      - TimedOut
                      - Uncertain
                      - Cancelled
                      description: Where it is in its life.
                    exitCode:
                      type: integer
                      format: int64
                      description: The exit code of the program that it ran.
                    output:
                      type: string
                      description: The end of its output, with secrets blanked out.
                    waitingFor:
                      type: string
                      description: What the running step waits for, such as room on a disk. A wait between two steps is a
                        step with no name.
                description: The last 50 steps that have begun.
