# The node-state server, for any cluster. It needs no hub.
#   HOSTWARD_IMAGE=REGISTRY/hostward:0.1.0 envsubst < deploy/node-state/server.yaml | kubectl apply -f -
# Made by `make generate`, from the chart. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hostward-node-state
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostward-node-state
rules:
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostward-node-state
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hostward-node-state
subjects:
- kind: ServiceAccount
  name: hostward-node-state
  namespace: kube-system
---
apiVersion: v1
kind: Service
metadata:
  name: hostward-node-state
  namespace: kube-system
spec:
  selector:
    app.kubernetes.io/name: hostward-node-state
  ports:
  - name: http
    port: 9376
    targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hostward-node-state
  namespace: kube-system
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: hostward-node-state
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hostward-node-state
    spec:
      serviceAccountName: hostward-node-state
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        effect: NoSchedule
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: hostward-node-state
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: server
        image: ${HOSTWARD_IMAGE}
        command:
        - hostward
        - node-state
        ports:
        - name: http
          containerPort: 9376
        - name: metrics
          containerPort: 8080
        - name: health
          containerPort: 8081
        startupProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 1
          failureThreshold: 120
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
