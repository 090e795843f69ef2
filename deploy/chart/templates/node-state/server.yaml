{{- if .Values.nodeState.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hostward-node-state
  namespace: kube-system
  labels: {{- include "hostward.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostward-node-state
  labels: {{- include "hostward.labels" . | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostward-node-state
  labels: {{- include "hostward.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostward-node-state}
subjects:
- {kind: ServiceAccount, name: hostward-node-state, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hostward-node-state
  namespace: kube-system
  labels: {{- include "hostward.labels" . | nindent 4 }}
spec:
  # Any number. There is no disruption budget, which would block the drain of a small cluster.
  replicas: {{ .Values.nodeState.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: hostward-node-state}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hostward-node-state}
    spec:
      serviceAccountName: hostward-node-state
      enableServiceLinks: false
      {{- include "hostward.pullSecrets" . | nindent 6 }}
      # A kubelet that shuts down stops critical pods last, so the others can still ask.
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 10
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: hostward-node-state}
      {{- include "hostward.podSecurity" . | nindent 6 }}
      containers:
      - name: server
        {{- include "hostward.image" . | nindent 8 }}
        command: [hostward, node-state]
        args: {{ concat (ternary (list "--events") (list) .Values.nodeState.events) .Values.nodeState.extraArgs | default list | toJson }}
        ports:
        - {name: http, containerPort: 9376}
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        startupProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 1
          failureThreshold: 120
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          timeoutSeconds: 5
        resources: {{ toJson .Values.nodeState.resources }}
        {{- include "hostward.containerSecurity" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: hostward-node-state
  namespace: kube-system
  labels: {{- include "hostward.labels" . | nindent 4 }}
spec:
  selector: {app.kubernetes.io/name: hostward-node-state}
  ports:
  - {name: http, port: 9376, targetPort: http}
{{- end }}
