# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostwardmachines.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: HostwardMachine
    listKind: HostwardMachineList
    plural: hostwardmachines
    singular: hostwardmachine
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .status.cluster
    - name: Host
      type: string
      jsonPath: .status.host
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
        description: The request for one node. Deleting it drains the node, cleans its host, deletes the Node and frees the
          host.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which host to take, and what to make of it. With Cluster API, leave out cluster, version and bootstrap.
            type: object
            properties:
              pool:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostPool that gives it a host.
                default: default
              hostSelector:
                description: Narrows the pool's choice. The label hostward.dev/name selects one host.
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
              stepTimeout:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: 'How long `kubeadm join` or `runcmd` may run, such as 30m. Left out: 10m and 15m.'
              providerID:
                type: string
                minLength: 1
                maxLength: 512
                description: Its Node's provider id, or for an adopted Node what stands for one. Set by the hub once the Node
                  exists.
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: 'The HostwardCluster that it joins. Left out: it waits for a Machine of Cluster API''s to own
                  it.'
              version:
                type: string
                maxLength: 63
                pattern: ^v?([0-9]{1,3})\.([0-9]{1,3})\.[0-9]{1,4}([-+][-+.0-9A-Za-z]+)?$
                description: 'The KubernetesRelease to install. Left out: the cluster''s version; for the machine that starts
                  a cluster, the stable version or else the newest registered; with `bootstrap`, no binaries at all.'
              bootstrap:
                description: 'Cloud-config to run on the host. Left out: the host joins as a kubeadm worker.'
                type: object
                required:
                - dataSecretName
                properties:
                  dataSecretName:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: The Secret with the cloud-config, under the key `value`. It is read when the task is delivered.
              shutdownGracePeriod:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: 'How long a shutdown waits for pods, or 0s. It is read at the join. Left out: the cluster''s,
                  or 30s.'
              drain:
                description: How its node is drained when it is deleted. Cluster API drains its own machines.
                type: object
                properties:
                  skip:
                    type: boolean
                    description: Stop its pods with no notice, whatever their disruption budgets say.
                  noticePeriod:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: As for a NodeMaintenance.
                  timeout:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: As a NodeMaintenance's drainTimeout.
                x-kubernetes-validations:
                - rule: '!has(self.timeout) || duration(self.timeout) > duration(''0s'')'
                  message: timeout must be more than 0s
              role:
                type: string
                enum:
                - Worker
                - ControlPlane
                description: The built-in install makes control planes only in a cluster that the hub makes.
                default: Worker
              prepareHost:
                type: boolean
                description: 'Whether to bring a runtime and set the kernel up, where needed. Left out: yes, unless `bootstrap`
                  names one.'
              adopt:
                description: Set it to take over the node that the host runs already. Nothing is installed or restarted.
                type: object
                properties:
                  node:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: 'The Node that it must be. Left out: whichever the host runs.'
              protected:
                type: boolean
                description: Whether it is kept from being deleted.
                default: false
              wipe:
                description: What its deletion removes, beyond what Hostward put on the host.
                type: object
                properties:
                  node:
                    type: boolean
                    description: 'For an adopted machine: drain its node and remove it. Otherwise the machine lets go, and
                      the node runs on.'
                  folders:
                    type: array
                    maxItems: 64
                    items:
                      type: string
                      maxLength: 1024
                      pattern: ^(/[^/\x00-\x1f]+)+$
                    description: 'Folders to empty once the node is gone: local volumes, or where data disks are mounted.'
            x-kubernetes-validations:
            - rule: '!has(oldSelf.cluster) || (has(self.cluster) && self.cluster == oldSelf.cluster)'
              message: cluster cannot be changed
            - rule: '!has(oldSelf.pool) || (has(self.pool) && self.pool == oldSelf.pool)'
              message: pool cannot be changed
            - rule: '!has(oldSelf.providerID) || (has(self.providerID) && self.providerID == oldSelf.providerID)'
              message: providerID cannot be changed
            - rule: has(self.adopt) == has(oldSelf.adopt)
              message: adopt cannot be added or removed
            - rule: '(has(self.role) ? self.role : ''Worker'') == (has(oldSelf.role) ? oldSelf.role : ''Worker'')'
              message: role cannot be changed
            - rule: '!has(self.adopt) || (has(self.cluster) && !has(self.bootstrap) && !has(self.version))'
              message: adopt needs cluster, and goes with neither bootstrap nor version
            - rule: '!has(self.protected) || !self.protected || has(self.cluster)'
              message: protected needs cluster; Cluster API drains a node before it asks its provider
            - rule: '!has(self.shutdownGracePeriod) || (has(self.cluster) && !has(self.bootstrap))'
              message: shutdownGracePeriod is for the built-in join; with bootstrap data, set it in the kubelet's configuration
            - rule: '!has(self.shutdownGracePeriod) || duration(self.shutdownGracePeriod) <= duration(''24h'')'
              message: shutdownGracePeriod must be at most 24h
            default: {}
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
                - Installing
                - Running
                - Failed
                - Draining
                - Deleting
                description: Where the machine is in its life. Failed waits for a person.
              cluster:
                type: string
                description: Its HostwardCluster.
              host:
                type: string
                description: Its host.
              node:
                type: string
                description: Its Node.
              task:
                type: string
                description: The HostTask of its latest install.
              attempt:
                type: integer
                format: int64
                description: The value of hostward.dev/attempt from which this status was worked out.
              initialization:
                description: What Cluster API waits for.
                type: object
                properties:
                  provisioned:
                    type: boolean
                    description: For a cluster, that it has an endpoint; for a machine, that its Node has its provider id.
                      Never taken back.
              addresses:
                type: array
                items:
                  description: A name or an address of its host.
                  type: object
                  required:
                  - type
                  - address
                  properties:
                    type:
                      type: string
                      enum:
                      - ExternalDNS
                      - ExternalIP
                      - Hostname
                      - InternalDNS
                      - InternalIP
                      description: Which sort.
                    address:
                      type: string
                      description: The name or the address.
                description: Its host's name and addresses.
              nodeAddress:
                type: string
                description: Its Node's IPv4 address, as last seen on its host. The host must keep it.
              failureDomain:
                type: string
                description: 'With Cluster API: the failure domain that its host is in.'
              controlPlane:
                type: boolean
                description: Whether its Node was last seen to be a control plane.
              adopted:
                description: What was found on an adopted host.
                type: object
                required:
                - distribution
                properties:
                  distribution:
                    type: string
                    enum:
                    - k3s
                    - kubeadm
                    - rke2
                    description: What made the node.
                  paths:
                    type: object
                    additionalProperties:
                      type: string
                    description: Where its `program`, `kubeconfig`, `data` and `unit` are.
              enforcer:
                description: The network policy enforcer on its host, as the agent last reported it.
                type: object
                properties:
                  reason:
                    type: string
                    maxLength: 63
                    description: Enforcing, or the cause in one word for programs.
                  message:
                    type: string
                    maxLength: 1024
                    description: The cause, for a person.
                  certificate:
                    type: string
                    maxLength: 4096
                    description: The enforcer's client certificate, as PEM. Its key is on the host alone.
              apiProxy:
                description: The API proxy on its host, as the agent last reported it.
                type: object
                properties:
                  servers:
                    type: array
                    items:
                      type: string
                    description: The addresses of the control planes that the proxy knows.
                  error:
                    type: string
                    description: Why the agent cannot keep the proxy or the virtual IP as they should be.
              queuedToJoin:
                type: boolean
                description: Whether it is a control plane whose install waits only for other control planes, or is about
                  to be sent.
              nodeStays:
                type: boolean
                description: Whether its clean-up began as one that leaves the node running. It is then too late for `spec.wipe`.
