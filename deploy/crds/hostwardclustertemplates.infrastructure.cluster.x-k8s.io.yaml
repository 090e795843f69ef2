# Made by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostwardclustertemplates.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: HostwardClusterTemplate
    listKind: HostwardClusterTemplateList
    plural: hostwardclustertemplates
    singular: hostwardclustertemplate
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: What a ClusterClass makes HostwardClusters from.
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
            description: The template.
            type: object
            required:
            - template
            properties:
              template:
                description: The cluster to make.
                type: object
                properties:
                  metadata:
                    description: What each object made from the template gets.
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Its labels.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Its annotations.
                  spec:
                    description: How to reach the cluster, and whether the hub makes it.
                    type: object
                    properties:
                      controlPlaneEndpoint:
                        description: "Where nodes reach the cluster's API. Left out: where Cluster API's Cluster, or cluster-info,\
                          \ says. In a cluster\n    that the hub makes without it, or with `virtualIP`, each node has a proxy\
                          \ that leads to all control planes."
                        type: object
                        required:
                        - host
                        - port
                        properties:
                          host:
                            type: string
                            maxLength: 253
                            pattern: ^[-.:0-9A-Za-z]+$
                            description: An address or a DNS name.
                          port:
                            type: integer
                            format: int64
                            minimum: 1
                            maximum: 65535
                            description: The port.
                      virtualIP:
                        type: string
                        maxLength: 64
                        x-kubernetes-validations:
                        - rule: '!self.contains('':'')'
                          message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                        - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                          message: write an IPv4 address, such as 10.20.0.5
                        description: A free address on the control planes' network, for clients outside the cluster. One of
                          them holds it at a time, by keepalived.
                      kubeconfigSecret:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        description: 'The Secret with its kubeconfig, under the key `value`. Left out: the cluster''s name
                          and `-kubeconfig`.'
                      failureDomainLabel:
                        type: string
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: 'With Cluster API: the label on hosts whose values are the failure domains.'
                        default: topology.kubernetes.io/zone
                      controlPlaneHostSelector:
                        description: 'With Cluster API: control-plane machines are spread only over failure domains with a
                          host that matches.'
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
                      agentKey:
                        type: string
                        maxLength: 44
                        pattern: ^([A-Za-z0-9+/]{43}=)?$
                        description: The Ed25519 key of its cluster agent, in base64. Set by the hub when one enrols. Empty
                          it to cut that off.
                      access:
                        type: string
                        enum:
                        - direct
                        - tunnel
                        description: How the hub reaches its API. With `tunnel`, over the link of one of its control-plane
                          hosts.
                        default: direct
                      tunnelPort:
                        type: integer
                        format: int64
                        minimum: 1
                        maximum: 65535
                        description: The port of the API server on those hosts. The tunnel leads to no other.
                        default: 6443
                      protected:
                        type: boolean
                        description: 'Whether it and its machines are kept from being deleted. Left out: a cluster that the
                          hub makes is, except from `hostward cluster delete` and `hostward machine delete`; any other is
                          not.'
                      kubeadm:
                        description: "Set it to have the hub make the cluster, by kubeadm. Deleting such a cluster deletes\
                          \ its machines, so it is\n    protected by default."
                        type: object
                        properties:
                          podNetwork:
                            type: string
                            enum:
                            - Default
                            - Manifest
                            - None
                            description: 'Default: VXLAN, kept by the hosts'' agents. Manifest: the hub applies the one in
                              `settingsSecret`.'
                          podSubnet:
                            type: string
                            maxLength: 18
                            pattern: ^[0-9]{1,3}([.][0-9]{1,3}){3}/[0-9]{1,2}$
                            description: The pods' addresses. Each node gets a /24 of it.
                          serviceSubnet:
                            type: string
                            maxLength: 18
                            pattern: ^[0-9]{1,3}([.][0-9]{1,3}){3}/[0-9]{1,2}$
                            description: The Services' addresses.
                          nodeNetwork:
                            type: string
                            maxLength: 18
                            pattern: ^[0-9]{1,3}([.][0-9]{1,3}){3}/[0-9]{1,2}$
                            description: 'Each node takes its host''s address in this network. Left out: one that the cluster''s
                              hosts share.'
                          dedicatedControlPlanes:
                            type: boolean
                            description: Whether control planes are tainted, so that ordinary pods stay off them.
                          settingsSecret:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            description: A Secret with kubeadm's configuration as `kubeadm`, its patches as `patch.FILE`,
                              and `pod-network`.
                        x-kubernetes-validations:
                        - rule: '!has(self.podNetwork) || self.podNetwork != ''Manifest'' || has(self.settingsSecret)'
                          message: 'podNetwork: Manifest needs settingsSecret'
                      networkPolicy:
                        type: string
                        enum:
                        - Disabled
                        - Enforced
                        description: 'Whether the default pod network enforces NetworkPolicy. Left out: it does, unless the
                          cluster already held policies before any of its agents could enforce them.'
                    x-kubernetes-validations:
                    - rule: has(self.kubeadm) == has(oldSelf.kubeadm) && (!has(self.kubeadm) || self.kubeadm == oldSelf.kubeadm)
                      message: kubeadm cannot be changed
                    - rule: '!has(self.virtualIP) || has(self.kubeadm)'
                      message: virtualIP is only for a cluster that the hub makes
                    - rule: has(oldSelf.virtualIP) || !has(self.virtualIP)
                      message: virtualIP cannot be added to a cluster that exists
                    - rule: '!has(oldSelf.virtualIP) || (has(self.virtualIP) && self.virtualIP == oldSelf.virtualIP)'
                      message: virtualIP cannot be changed
                    - rule: '!has(oldSelf.agentKey) || oldSelf.agentKey == '''' || has(self.agentKey)'
                      message: leaving agentKey out would cut the cluster's agent off; keep it, or set it to '' to revoke
                        the agent
                    - rule: '!has(self.networkPolicy) || (has(self.kubeadm) && (!has(self.kubeadm.podNetwork) || self.kubeadm.podNetwork
                        == ''Default''))'
                      message: networkPolicy is only for the default pod network
