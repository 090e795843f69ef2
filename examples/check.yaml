# Tests that pods start on every node, and that pod, Service, DNS and kubelet traffic passes. See docs/reference/checks.md.
apiVersion: hostward.dev/v1alpha1
kind: ClusterCheck
metadata:
  name: tills
  namespace: shop
spec:
  cluster: tills
  patience: 30s
