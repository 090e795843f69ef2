# The hub in a management cluster. `make generate` adds the CRDs and the provider's label, and writes
# infrastructure-components.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: hostward-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hostward-hub
  namespace: hostward-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostward-hub
rules:
- apiGroups: [hostward.dev]
  resources: [hostgrants, networkbrokers]
  verbs: [get, list, watch]
- apiGroups: [hostward.dev]
  resources: [kubernetesreleases]
  verbs: [get, list, watch, create]
- apiGroups: [hostward.dev]
  resources: [hostpools, networks, networkdefinitions]
  verbs: [get, list, watch, patch]
- apiGroups: [hostward.dev]
  resources: [hosts, clustercapabilities]
  verbs: [get, list, watch, create, patch]
- apiGroups: [hostward.dev]
  resources: [hosttasks]
  verbs: [get, list, watch, create, delete]
- apiGroups: [hostward.dev]
  resources: [jointokens, nodemaintenances, addressleases]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [hostward.dev]
  resources: [clusterupgrades]
  verbs: [get, list, watch, patch]
- apiGroups: [hostward.dev]
  resources: [hostusers]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [hostward.dev]
  resources: [hostuserids]
  verbs: [get, list, watch, create, patch]
- apiGroups: [hostward.dev]
  resources: [accessrosters]
  verbs: [get, list, watch, create, delete]
- apiGroups: [hostward.dev]
  resources: [capabilitycheckpoints]
  verbs: [get, list, create, patch, deletecollection]
- apiGroups: [hostward.dev]
  resources:
    [hostusers/status, hostgrants/status, networks/status, networkdefinitions/status, clustercapabilities/status]
  verbs: [patch]
- apiGroups: [hostward.dev]
  resources:
    [jointokens/status, hosts/status, hostpools/status, hosttasks/status, nodemaintenances/status, clusterupgrades/status]
  verbs: [patch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [hostwardclusters, hostwardmachines]
  verbs: [get, list, watch, patch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [hostwardmachines]
  verbs: [delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [hostwardclustertemplates, hostwardmachinetemplates]
  verbs: [get, list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [hostwardclusters/status, hostwardmachines/status, hostwardmachinetemplates/status]
  verbs: [patch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines]
  verbs: [get, list, watch]
# Bootstrap data, kubeconfigs and tokens for network brokers. They are read by name, and never listed. The hub writes
# only its own CA, and the CA and kubeconfig of a cluster that it makes.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# The hub brings its own CRDs up to date when it starts. `make generate` fills in their names.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: []
  verbs: [patch]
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
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostward-hub}
subjects:
- {kind: ServiceAccount, name: hostward-hub, namespace: hostward-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostward-hub
  namespace: hostward-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, patch]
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
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostward-hub}
subjects:
- {kind: ServiceAccount, name: hostward-hub, namespace: hostward-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hostward-hub
  namespace: hostward-system
spec:
  # A replica needs a name of its own that outlasts its pod. So there is one, and the old pod ends before the next
  # begins. For more, copy this Deployment with another --replica.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: hostward-hub, hostward.dev/replica: manager}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hostward-hub, hostward.dev/replica: manager}
    spec:
      serviceAccountName: hostward-hub
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: manager
        image: ${HOSTWARD_IMAGE}
        command: [hostward, hub]
        args:
        - --in-cluster
        - --advertise=${HOSTWARD_ADVERTISE}
        - --bind=0.0.0.0
        - --replica=manager
        - --log-format=json
        ports:
        - {name: link, containerPort: 7443}
        - {name: web, containerPort: 7444}
        - {name: health, containerPort: 7445}
        startupProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: hostward-hub
  namespace: hostward-system
spec:
  type: LoadBalancer
  # The hub sees each host's own address, by which it limits connections that have not yet proved a key.
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: hostward-hub}
  ports:
  - {name: link, port: 7443, targetPort: link}
  - {name: web, port: 7444, targetPort: web}
---
# RBAC cannot say "its own Secrets". Without this, the right to make one would yield any service account's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-hub-secrets
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
  - name: by-the-hub
    expression: request.userInfo.username == 'system:serviceaccount:hostward-system:hostward-hub'
  - name: outside-its-namespace
    expression: request.namespace != 'hostward-system'
  validations:
  - expression: >-
      [object, oldObject].all(secret, secret == null || (secret.type == 'Opaque' &&
      secret.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'hostward-hub'))
    message: the hub writes only Secrets of its own
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-hub-secrets
spec:
  policyName: hostward-hub-secrets
  validationActions: [Deny]
