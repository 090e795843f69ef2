# Collects the topology of cluster.yaml's cluster, once that has a cluster agent. See docs/reference/capabilities.md.
apiVersion: hostward.dev/v1alpha1
kind: ClusterCapability
metadata:
  name: tills-topology
  namespace: shop
spec:
  cluster: tills
  capability: topology
