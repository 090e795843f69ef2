{{- if and .Values.nodeState.enabled .Values.nodeState.events }}
# The Events of a Node are kept in the namespace `default`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostward-node-state-events
  namespace: default
  labels: {{- include "hostward.labels" . | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostward-node-state-events
  namespace: default
  labels: {{- include "hostward.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostward-node-state-events}
subjects:
- {kind: ServiceAccount, name: hostward-node-state, namespace: kube-system}
{{- end }}
