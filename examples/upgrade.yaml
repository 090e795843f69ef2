# Upgrades the cluster of cluster.yaml at night, one canary first. See docs/guides/upgrades.md.
apiVersion: hostward.dev/v1alpha1
kind: ClusterUpgrade
metadata:
  name: tills-1-34
  namespace: shop
spec:
  cluster: tills
  targetVersion: 1.34.3
  maxUnavailable: 10%
  waves:
  - {size: 1, soak: 30m}
  window: {start: "22:00", end: "05:00", timeZone: Europe/London}
