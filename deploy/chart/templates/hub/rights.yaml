{{- if .Values.hub.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels: {{- include "hostward.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostward-hub
  labels: {{- include "hostward.labels" . | nindent 4 }}
rules:
# Its own kinds, and their CRDs, which it installs and brings up to date when it starts.
{{ .Files.Get "files/hub-rules.yaml" | fromYamlArray | toYaml }}
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines]
  verbs: [get, list, watch]
# Bootstrap data, kubeconfigs and tokens for network brokers. They are read by name. The hub writes
# only its own CA, the dashboard's links and sessions, and the CA and kubeconfig of a cluster that it makes.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch, delete]
# The dashboard lists them.
- apiGroups: [""]
  resources: [events]
  verbs: [list, create, patch]
# For callers of the HTTPS port. The ConfigMap is in kube-system, where clusterctl lets a provider put no Role.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [extension-apiserver-authentication]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostward-hub
  labels: {{- include "hostward.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostward-hub}
subjects:
- {kind: ServiceAccount, name: hostward-hub, namespace: hostward-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels: {{- include "hostward.labels" . | nindent 4 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, patch]
# The dashboard's one-time links and sessions, which it sweeps up.
- apiGroups: [""]
  resources: [secrets]
  verbs: [list]
# Its address, which it lets every user of the cluster read.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [hub]
  verbs: [get, create, patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  resourceNames: [read-hub-address]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels: {{- include "hostward.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostward-hub}
subjects:
- {kind: ServiceAccount, name: hostward-hub, namespace: hostward-system}
{{- if .Values.roles.enabled }}
{{- include "hostward.objects" (list . "files/roles.yaml") }}
{{- end }}
{{- end }}
