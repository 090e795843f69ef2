# A team, its members, the hosts that it may take, and a pool that holds two of them. See docs/guides/pools.md.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: members
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostward-team}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: shop-engineers}
---
apiVersion: hostward.dev/v1alpha1
kind: HostGrant
metadata:
  name: shop
spec:
  namespace: shop
  selector:
    matchLabels: {site: leeds}
  maxHosts: 10
---
apiVersion: hostward.dev/v1alpha1
kind: HostPool
metadata:
  name: default
  namespace: shop
spec:
  replicas: 2
  spreadBy: rack
