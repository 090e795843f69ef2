# A network that the hub lends to the team of team.yaml, whose hosts then each get an address. See docs/guides/networks.md.
apiVersion: hostward.dev/v1alpha1
kind: NetworkDefinition
metadata:
  name: leeds
spec:
  site: leeds
  cidr: 192.0.2.0/24
  gateway: 192.0.2.1
  range: {start: 192.0.2.100, end: 192.0.2.199}
  reserved:
  - {address: 192.0.2.100, name: api}
  users:
  - {kind: Team, name: shop}
---
apiVersion: hostward.dev/v1alpha1
kind: Network
metadata:
  name: leeds
  namespace: shop
spec:
  definition: leeds
  pools:
  - poolName: default
