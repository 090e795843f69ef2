# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterupgrades.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ClusterUpgrade
    listKind: ClusterUpgradeList
    plural: clusterupgrades
    singular: clusterupgrade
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
    - name: Target
      type: string
      jsonPath: .spec.targetVersion
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Done
      type: integer
      jsonPath: .status.succeeded
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Nodes
      type: integer
      jsonPath: .status.total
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
        description: Upgrades Kubernetes, or runs a script, on one node after another. Deleting it aborts it.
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
            description: What to do to which nodes, and how carefully.
            type: object
            required:
            - cluster
            properties:
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostwardCluster.
              type:
                type: string
                enum:
                - kubernetes
                - script
                description: kubernetes runs kubeadm, from a KubernetesRelease. script runs your own.
                default: kubernetes
              targetVersion:
                type: string
                maxLength: 63
                pattern: ^v?([0-9]{1,3})\.([0-9]{1,3})\.[0-9]{1,4}([-+][-+.0-9A-Za-z]+)?$
                description: The kubelet version to wait for. Nodes that have it are passed over. A script needs none.
              script:
                description: 'For the type script: what to run on each node''s host, as root.'
                type: object
                required:
                - secretName
                properties:
                  secretName:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: The Secret with the script, under the key `value`. It is read when each node's task is sent.
                  reboot:
                    type: boolean
                    description: Whether to reboot the host once the script has succeeded.
              kubeadm:
                description: 'For the type kubernetes: further flags of `kubeadm upgrade`.'
                type: object
                properties:
                  patches:
                    type: string
                    maxLength: 1024
                    pattern: ^/[^\x00-\x1f]*$
                    description: A folder for --patches, used on the hosts that have it. Without it, kubeadm drops what patches
                      had changed.
                  ignorePreflightErrors:
                    type: array
                    maxItems: 32
                    items:
                      type: string
                      maxLength: 128
                      pattern: ^[-_.A-Za-z0-9]+$
                    description: For --ignore-preflight-errors.
              nodeSelector:
                description: 'Which Nodes. Left out: all.'
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    x-kubernetes-validations:
                    - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a key is not a valid label name
                    description: Labels that must be there with these values.
                  matchExpressions:
                    type: array
                    maxItems: 64
                    items:
                      description: One test of a label.
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The label's name.
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                          description: How the label relates to the values.
                        values:
                          type: array
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          description: The values, for In and NotIn.
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Tests that must all pass.
              skipNodes:
                type: array
                maxItems: 500
                items:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: Nodes to leave as they are. One that has failed no longer counts once it is here.
              nodeTimeout:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: How long a node has from the end of its drain to being Ready again.
                default: 30m
              maxUnavailable:
                x-kubernetes-int-or-string: true
                maxLength: 4
                x-kubernetes-validations:
                - rule: 'type(self) == int ? self >= 1 && self <= 100000 : self.matches(''^([1-9][0-9]?|100)%$'')'
                  message: write a number of nodes from 1 up, or a share such as 10%
                description: How many of the nodes may be out of service or not Ready, as a number or a share. At most 100
                  run at once.
                default: 1
              maxFailed:
                type: integer
                format: int64
                minimum: 0
                description: How many workers may fail. One more halts it.
                default: 0
              waves:
                type: array
                maxItems: 10
                items:
                  description: Some workers that go before the others.
                  type: object
                  required:
                  - size
                  properties:
                    size:
                      x-kubernetes-int-or-string: true
                      maxLength: 4
                      x-kubernetes-validations:
                      - rule: 'type(self) == int ? self >= 1 && self <= 100000 : self.matches(''^([1-9][0-9]?|100)%$'')'
                        message: write a number of nodes from 1 up, or a share such as 10%
                      description: How many, or which share of the workers.
                    soak:
                      type: string
                      maxLength: 64
                      pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                      description: How long they must all have been Ready before the next wave begins.
                    nodeSelector:
                      description: Which workers may be in it.
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          maxProperties: 64
                          additionalProperties:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          x-kubernetes-validations:
                          - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                            message: a key is not a valid label name
                          description: Labels that must be there with these values.
                        matchExpressions:
                          type: array
                          maxItems: 64
                          items:
                            description: One test of a label.
                            type: object
                            required:
                            - key
                            - operator
                            properties:
                              key:
                                type: string
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                description: The label's name.
                              operator:
                                type: string
                                enum:
                                - DoesNotExist
                                - Exists
                                - In
                                - NotIn
                                description: How the label relates to the values.
                              values:
                                type: array
                                maxItems: 256
                                items:
                                  type: string
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                description: The values, for In and NotIn.
                            x-kubernetes-validations:
                            - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              message: In and NotIn need values; Exists and DoesNotExist take none
                          description: Tests that must all pass.
                description: Canaries. The workers that are left make a last wave.
              window:
                description: 'When a node''s upgrade may begin. A node that has begun is finished. Left out: at any time.'
                type: object
                required:
                - start
                - end
                - timeZone
                properties:
                  start:
                    type: string
                    maxLength: 5
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                    description: When it opens, as 22:00.
                  end:
                    type: string
                    maxLength: 5
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                    description: When it closes. A time before `start` is on the next day.
                  timeZone:
                    type: string
                    maxLength: 64
                    pattern: ^[A-Za-z][-+_A-Za-z0-9]*(/[-+_A-Za-z0-9]+)*$
                    x-kubernetes-validations:
                    - rule: self != 'Local' && timestamp('2030-01-01T00:00:00Z').getHours(self) >= 0
                      message: name a zone, such as Europe/London
                    description: The zone of those times, as Europe/London.
                  days:
                    type: array
                    maxItems: 7
                    items:
                      type: string
                      enum:
                      - Fri
                      - Mon
                      - Sat
                      - Sun
                      - Thu
                      - Tue
                      - Wed
                    description: 'The days on which it opens. Left out: every day.'
                x-kubernetes-validations:
                - rule: self.start != self.end
                  message: start and end must differ
              drain:
                description: How each node is drained. The fields are those of a NodeMaintenance.
                type: object
                properties:
                  noticePeriod:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: 'Left out: 30s, or none if no pod runs there.'
                  maxNoticePeriod:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: 'Left out: 15m.'
                  timeout:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: 'Its drainTimeout. Left out: 10m.'
                  evictUnmanagedPods:
                    type: boolean
                    description: Consent to evict pods that no controller will make again.
                  deleteEmptyDirData:
                    type: boolean
                    description: Consent to evict pods with an emptyDir volume, whose data is then lost.
                x-kubernetes-validations:
                - rule: '!has(self.timeout) || duration(self.timeout) > duration(''0s'')'
                  message: timeout must be more than 0s
              allowDowntime:
                type: boolean
                description: 'Consent for a cluster of one node: it is warned and upgraded, and its pods are not evicted.'
                default: false
              allowDrift:
                type: boolean
                description: Consent to upgrade machines whose version Cluster API owns.
                default: false
              allowOffline:
                type: boolean
                description: Begin though some nodes are offline or not Ready. They are waited for, and spend no budget until
                  they begin.
                default: false
              discardEdits:
                type: boolean
                description: Consent to lose edits to the static pods that are in neither kubeadm's configuration nor its
                  patches.
                default: false
              skipUnmanaged:
                type: boolean
                description: Leave out the nodes that are not on a host with Hostward's agent.
                default: false
              paused:
                type: boolean
                description: No node begins. A drain is given up, and a host that is being upgraded is finished.
                default: false
              abort:
                type: boolean
                description: As paused, and then it ends for good.
                default: false
            x-kubernetes-validations:
            - rule: has(self.cluster) == has(oldSelf.cluster) && (!has(self.cluster) || self.cluster == oldSelf.cluster)
              message: 'cluster cannot be changed: make another upgrade'
            - rule: has(self.type) == has(oldSelf.type) && (!has(self.type) || self.type == oldSelf.type)
              message: 'type cannot be changed: make another upgrade'
            - rule: has(self.targetVersion) == has(oldSelf.targetVersion) && (!has(self.targetVersion) || self.targetVersion
                == oldSelf.targetVersion)
              message: 'targetVersion cannot be changed: make another upgrade'
            - rule: has(self.nodeSelector) == has(oldSelf.nodeSelector) && (!has(self.nodeSelector) || self.nodeSelector ==
                oldSelf.nodeSelector)
              message: 'nodeSelector cannot be changed: make another upgrade'
            - rule: has(self.script) == has(oldSelf.script) && (!has(self.script) || self.script == oldSelf.script)
              message: 'script cannot be changed: make another upgrade'
            - rule: self.type == 'script' || has(self.targetVersion)
              message: targetVersion is required for the type kubernetes
            - rule: (self.type == 'script') == has(self.script)
              message: script is required for the type script, and only for it
            - rule: self.type == 'kubernetes' || !has(self.kubeadm)
              message: kubeadm is only for the type kubernetes
            - rule: duration(self.nodeTimeout) >= duration('1s') && duration(self.nodeTimeout) <= duration('24h')
              message: nodeTimeout must be from 1s to 24h
            - rule: self.abort || !oldSelf.abort
              message: 'abort cannot be taken back: make another upgrade'
          status:
            description: What the hub has observed. Each node's progress is in its NodeOperation.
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
                - Halted
                - Succeeded
                - Failed
                description: The phase. Halted waits for a person, or for a silent node to come back.
              total:
                type: integer
                format: int64
                description: How many nodes it is about.
              waiting:
                type: integer
                format: int64
                description: How many have not begun.
              active:
                type: integer
                format: int64
                description: How many have begun, and are not back in service.
              succeeded:
                type: integer
                format: int64
                description: How many are done, or had the version already.
              failed:
                type: integer
                format: int64
                description: How many have failed, or are overdue.
              skipped:
                type: integer
                format: int64
                description: How many are left out.
              skipsFound:
                type: array
                items:
                  type: string
                description: The names in `skipNodes` that it has seen as nodes. Any other name there stops the upgrade.
              nodes:
                type: array
                items:
                  description: The state of one node.
                  type: object
                  required:
                  - node
                  - state
                  properties:
                    node:
                      type: string
                      description: Its name.
                    state:
                      type: string
                      enum:
                      - Pending
                      - Preparing
                      - Prepared
                      - Checking
                      - Draining
                      - Upgrading
                      - Verifying
                      - RollingBack
                      - Recovering
                      - Returning
                      - Succeeded
                      - Failed
                      - Skipped
                      description: How far its upgrade has come.
                    machine:
                      type: string
                      description: Its HostwardMachine.
                    failed:
                      type: boolean
                      description: Whether it counts as failed. It may still be out of service.
                    reason:
                      type: string
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      description: The cause, for a person.
                    since:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When it came into this state.
                    startedAt:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When its drain began.
                    endedAt:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When it was back in service.
                    task:
                      type: string
                      description: The HostTask with the exit codes and the output.
                description: The first 50 that are active or have failed.
              nodeNames:
                description: The names behind the counts of nodes that are neither active nor failed. Left out if 0.1.0 ended
                  the upgrade.
                type: object
                properties:
                  waiting:
                    type: array
                    items:
                      type: string
                    description: The first 100 that have not begun.
                  succeeded:
                    type: array
                    items:
                      type: string
                    description: The first 100 that are done, or had the version already.
                  skipped:
                    type: array
                    items:
                      type: string
                    description: The first 100 that are left out.
              queuedBehind:
                type: string
                description: 'With the reason Queued: the upgrade that runs in the cluster now.'
              findings:
                type: array
                items:
                  description: Something that a check has found.
                  type: object
                  required:
                  - reason
                  - message
                  - stops
                  properties:
                    reason:
                      type: string
                      description: What, in one word for programs.
                    message:
                      type: string
                      description: What, and what to do about it.
                    stops:
                      type: boolean
                      description: Whether it keeps the upgrade from going on. If not, it is a warning.
                description: What the checks found, while they keep it from beginning.
              startedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the checks had passed.
              endedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When it ended.
              attempt:
                type: integer
                format: int64
                description: The value of hostward.dev/attempt that this status is about.
