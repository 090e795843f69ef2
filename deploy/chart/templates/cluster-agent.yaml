{{- /* Made by `make generate`. Do not edit. */}}
{{- if .Values.clusterAgent.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hostward-cluster-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: hostward-cluster-agent
    {{- include "hostward.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostward-cluster-agent
  labels:
    app.kubernetes.io/name: hostward-cluster-agent
    {{- include "hostward.labels" . | nindent 4 }}
rules:
- apiGroups:
  - ''
  resources:
  - namespaces
  - nodes
  - persistentvolumeclaims
  - pods
  - replicationcontrollers
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  - jobs
  verbs:
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - list
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostward-cluster-agent
  labels:
    app.kubernetes.io/name: hostward-cluster-agent
    {{- include "hostward.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hostward-cluster-agent
subjects:
- kind: ServiceAccount
  name: hostward-cluster-agent
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostward-cluster-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: hostward-cluster-agent
    {{- include "hostward.labels" . | nindent 4 }}
rules:
- apiGroups:
  - ''
  resources:
  - secrets
  resourceNames:
  - hostward-cluster-agent
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostward-cluster-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: hostward-cluster-agent
    {{- include "hostward.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hostward-cluster-agent
subjects:
- kind: ServiceAccount
  name: hostward-cluster-agent
  namespace: kube-system
{{- if .Values.clusterAgent.token }}
---
apiVersion: v1
kind: Secret
metadata:
  name: hostward-cluster-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: hostward-cluster-agent
    {{- include "hostward.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  token: {{ .Values.clusterAgent.token | trim | b64enc }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hostward-cluster-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: hostward-cluster-agent
    {{- include "hostward.labels" . | nindent 4 }}
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: hostward-cluster-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hostward-cluster-agent
      annotations:
        hostward.dev/token: {{ .Values.clusterAgent.token | sha256sum | trunc 12 | quote }}
    spec:
      {{- include "hostward.pullSecrets" . | nindent 6 }}
      serviceAccountName: hostward-cluster-agent
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: agent
        {{- include "hostward.image" . | nindent 8 }}
        command:
        - hostward
        - cluster-agent
        ports:
        - name: node-stat-9376
          containerPort: 9376
        resources:
          requests:
            cpu: 20m
            memory: 128Mi
          limits:
            memory: 768Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        env: {{ .Values.clusterAgent.extraEnv | toJson }}
---
apiVersion: v1
kind: Service
metadata:
  name: hostward-cluster-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: hostward-cluster-agent
    {{- include "hostward.labels" . | nindent 4 }}
spec:
  selector:
    app.kubernetes.io/name: hostward-cluster-agent
  ports:
  - name: node-stat-9376
    port: 9376
{{- end }}
