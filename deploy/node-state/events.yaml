# Lets the node-state server write Events. Those of a Node are kept in the namespace `default`.
#   kubectl apply -f deploy/node-state/events.yaml
#   kubectl set env -n kube-system deployment/hostward-node-state HOSTWARD_NODE_STATE_EVENTS=true
# Made by `make generate`, from the chart. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostward-node-state-events
  namespace: default
rules:
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostward-node-state-events
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hostward-node-state-events
subjects:
- kind: ServiceAccount
  name: hostward-node-state
  namespace: kube-system
