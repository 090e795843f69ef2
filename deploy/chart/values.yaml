image:
  # Build it from the Dockerfile. A released chart names the released image.
  repository: hostward
  # Default: the chart's version.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, in each namespace that gets a pod.
  pullSecrets: []

# The hub, in the namespace hostward-system. This cluster is its store.
hub:
  enabled: true
  # The DNS name or address at which hosts reach the Service. Default: the Service's name, which only pods can use.
  advertise: ""
  replicas: 2
  # The same on the pods and on the Service, since tokens carry them.
  ports:
    link: 7443
    web: 7444
  ca:
    # A Secret in hostward-system with tls.crt and tls.key, which the hub copies at its first start.
    # Default: the hub makes a CA.
    existingSecret: ""
  # Where to find a Kubernetes release that a machine needs, or none.
  releaseMirror: ""
  logFormat: json
  service:
    # With NodePort, the ports above are the node ports too, and must be in that range.
    type: LoadBalancer
    annotations: {}
    loadBalancerClass: ""
    loadBalancerSourceRanges: []
    # With Local the hub sees each host's own address, by which it limits connections that have not proved a key.
    externalTrafficPolicy: Local
  # For Intel's cluster agent.
  southbound:
    enabled: false
    port: 7446
    # A Secret in hostward-system with that port's tls.crt and tls.key.
    existingSecret: ""
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  # As in a container: [{name: https_proxy, value: ...}]
  extraEnv: []

# With the hub: the ClusterRoles hostward-team and hostward-admin, for people.
roles:
  enabled: true

# With the hub: keeps its CA, its CRDs and protected clusters from being deleted, and the hub to Secrets of its own.
# They need Kubernetes 1.30. Those against deletion outlast an uninstall, as the hub's data does.
admissionPolicies:
  enabled: true

# With the hub, for the Prometheus Operator. `labels` are those that your Prometheus selects by.
monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}

# For a workload cluster, in kube-system: the agent that runs its capabilities.
clusterAgent:
  enabled: false
  # From `hostward capability manifest --token-only`.
  # Default: the key `token` of a Secret of yours, kube-system/hostward-cluster-agent.
  token: ""
  extraEnv: []

# For any cluster, in kube-system: the server that tells workloads that their node is going away.
nodeState:
  enabled: false
  replicas: 3
  # Whether it writes an Event when a node's state changes.
  events: false
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  extraArgs: []
