# Warns a node's workloads, drains it and reboots its host. Deleting it puts the node back. See docs/guides/maintenance.md.
apiVersion: hostward.dev/v1alpha1
kind: NodeMaintenance
metadata:
  name: new-kernel
  namespace: shop
spec:
  cluster: tills
  node: till-2
  reason: New kernel
  noticePeriod: 10m
  reboot: true
