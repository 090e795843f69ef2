# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterchecks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ClusterCheck
    listKind: ClusterCheckList
    plural: clusterchecks
    singular: clustercheck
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
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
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
        description: Tests that pods start on a cluster's nodes, and that pod, Service, DNS and kubelet traffic passes.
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
            description: Which nodes to test, and how.
            type: object
            required:
            - cluster
            properties:
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostwardCluster.
              nodes:
                type: array
                maxItems: 1000
                items:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: 'The Nodes to test. Left out: all of them.'
              patience:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: How long a test may keep failing before it counts as failed.
                default: 15s
              passedBefore:
                type: array
                maxItems: 6
                items:
                  type: string
                  enum:
                  - PodStart
                  - PodToPod
                  - Service
                  - DNS
                  - Kubelet
                  - NetworkPolicy
                description: 'Set it to look for a regression: only these tests are run, and a network policy does not excuse
                  a failure.'
              untilPassed:
                type: boolean
                description: Whether to run the tests again after a failure, at growing intervals, until none fails.
                default: false
              deleteAfter:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: 'How long after its end the hub deletes the check. Left out: it stays.'
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a check cannot be changed; delete it and make another
            - rule: duration(self.patience) <= duration('10m')
              message: patience must be at most 10m
          status:
            description: What the tests showed.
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
                - Passed
                - NotChecked
                - Failed
                description: 'NotChecked: no test failed, and some could not be made. A check stays Failed while it is run
                  again.'
              runs:
                type: integer
                format: int64
                description: How many runs have ended.
              endedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the latest of them ended.
              tests:
                type: array
                items:
                  description: On how many nodes one test had each outcome.
                  type: object
                  required:
                  - test
                  properties:
                    test:
                      type: string
                      enum:
                      - PodStart
                      - PodToPod
                      - Service
                      - DNS
                      - Kubelet
                      - NetworkPolicy
                      description: The test.
                    passed:
                      type: integer
                      format: int64
                      description: The nodes on which it passed.
                    failed:
                      type: integer
                      format: int64
                      description: The nodes on which it failed.
                    notChecked:
                      type: integer
                      format: int64
                      description: The nodes on which it could not be made.
                description: The counts of that run, over all nodes.
              results:
                type: array
                items:
                  description: What one test showed on one node.
                  type: object
                  required:
                  - node
                  - test
                  - outcome
                  properties:
                    node:
                      type: string
                      description: The Node.
                    test:
                      type: string
                      enum:
                      - PodStart
                      - PodToPod
                      - Service
                      - DNS
                      - Kubelet
                      - NetworkPolicy
                      description: The test.
                    outcome:
                      type: string
                      enum:
                      - Failed
                      - NotChecked
                      - Passed
                      description: 'NotChecked: the test could not be made.'
                    reason:
                      type: string
                      description: 'Unless it passed: the cause, in one word for programs.'
                    message:
                      type: string
                      description: What was seen, for a person.
                description: Up to 250 of its results. Failures come first, and passes last.
