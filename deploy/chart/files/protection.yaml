# Made by `make generate`. Do not edit.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-protected
    annotations:
      helm.sh/resource-policy: keep
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - infrastructure.cluster.x-k8s.io
        apiVersions:
        - '*'
        resources:
        - hostwardclusters
        - hostwardmachines
        operations:
        - DELETE
    validations:
    - expression: '!oldObject.spec.?protected.orValue(false) || (has(oldObject.metadata.annotations) && ''clusterctl.cluster.x-k8s.io/delete-for-move''
        in oldObject.metadata.annotations)'
      message: it is protected; set spec.protected to false first
    - expression: '!oldObject.spec.?protected.orValue(has(oldObject.spec.kubeadm)) || (has(oldObject.metadata.annotations)
        && ''clusterctl.cluster.x-k8s.io/delete-for-move'' in oldObject.metadata.annotations)'
      message: it is protected, since deleting a cluster that the hub made wipes all of its hosts; run `hostward cluster delete`,
        or set spec.protected to false first
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-protected
    annotations:
      helm.sh/resource-policy: keep
  spec:
    policyName: hostward-protected
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-protected-cluster
    annotations:
      helm.sh/resource-policy: keep
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - infrastructure.cluster.x-k8s.io
        apiVersions:
        - '*'
        resources:
        - hostwardmachines
        operations:
        - DELETE
    validations:
    - expression: params.metadata.name != oldObject.spec.?cluster.orValue('') || (has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move'
        in oldObject.metadata.annotations) || !params.spec.?protected.orValue(false)
      message: its cluster is protected; set spec.protected to false there first
    - expression: params.metadata.name != oldObject.spec.?cluster.orValue('') || (has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move'
        in oldObject.metadata.annotations) || !params.spec.?protected.orValue(has(params.spec.kubeadm)) || (has(oldObject.metadata.annotations)
        && 'hostward.dev/allow-deletion' in oldObject.metadata.annotations)
      message: it is protected, since the hub made its cluster and would wipe its host; run `hostward machine delete`, or
        first give it the annotation hostward.dev/allow-deletion
    paramKind:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: HostwardCluster
    failurePolicy: Ignore
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-protected-cluster
    annotations:
      helm.sh/resource-policy: keep
  spec:
    policyName: hostward-protected-cluster
    validationActions:
    - Deny
    paramRef:
      selector: {}
      parameterNotFoundAction: Allow
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-protected-namespace
    annotations:
      helm.sh/resource-policy: keep
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - ''
        apiVersions:
        - '*'
        resources:
        - namespaces
        operations:
        - DELETE
    validations:
    - expression: '!params.spec.?protected.orValue(has(params.spec.kubeadm))'
      message: it holds a protected HostwardCluster; delete or unprotect that first
    paramKind:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: HostwardCluster
    failurePolicy: Ignore
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-protected-namespace
    annotations:
      helm.sh/resource-policy: keep
  spec:
    policyName: hostward-protected-namespace
    validationActions:
    - Deny
    paramRef:
      selector: {}
      parameterNotFoundAction: Allow
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-protected-cluster-keys
    annotations:
      helm.sh/resource-policy: keep
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - ''
        apiVersions:
        - '*'
        resources:
        - secrets
        operations:
        - UPDATE
        - DELETE
      objectSelector:
        matchLabels:
          app.kubernetes.io/managed-by: hostward-hub
    validations:
    - expression: '!(''hostward.dev/cluster'' in oldObject.metadata.?finalizers.orValue([])) || request.operation != ''DELETE'''
      message: a cluster that the hub made needs it, and `hostward cluster delete` deletes it with that cluster; if the cluster
        is gone, first remove the finalizer hostward.dev/cluster
    - expression: '!(''hostward.dev/cluster'' in oldObject.metadata.?finalizers.orValue([])) || !(''tls.key'' in oldObject.?data.orValue({}))
        || (object != null && object.?data.orValue({}) == oldObject.?data.orValue({}))'
      message: it holds a cluster's CA, and that cluster's nodes trust no other
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-protected-cluster-keys
    annotations:
      helm.sh/resource-policy: keep
  spec:
    policyName: hostward-protected-cluster-keys
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-protected-cluster-settings
    annotations:
      helm.sh/resource-policy: keep
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - ''
        apiVersions:
        - '*'
        resources:
        - secrets
        operations:
        - DELETE
    validations:
    - expression: oldObject.metadata.name != params.spec.?kubeadm.?settingsSecret.orValue('') || (has(params.metadata.deletionTimestamp)
        && !params.spec.?protected.orValue(has(params.spec.kubeadm))) || (has(oldObject.metadata.annotations) && 'hostward.dev/allow-deletion'
        in oldObject.metadata.annotations)
      message: it holds the settings of a cluster that exists, which its new nodes and upgrades need. If you mean it, first
        give it the annotation hostward.dev/allow-deletion
    paramKind:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: HostwardCluster
    failurePolicy: Ignore
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-protected-cluster-settings
    annotations:
      helm.sh/resource-policy: keep
  spec:
    policyName: hostward-protected-cluster-settings
    validationActions:
    - Deny
    paramRef:
      selector: {}
      parameterNotFoundAction: Allow
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-protected-hub
    annotations:
      helm.sh/resource-policy: keep
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - ''
        apiVersions:
        - '*'
        resources:
        - namespaces
        - configmaps
        operations:
        - DELETE
      - apiGroups:
        - ''
        apiVersions:
        - '*'
        resources:
        - secrets
        operations:
        - UPDATE
        - DELETE
      namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: hostward-system
    validations:
    - expression: request.resource.resource != 'namespaces' || oldObject.metadata.name != 'hostward-system' || (has(oldObject.metadata.annotations)
        && 'hostward.dev/allow-deletion' in oldObject.metadata.annotations)
      message: it holds the hub's CA, and enrolled hosts trust no other. If you mean it, first give it the annotation hostward.dev/allow-deletion
    - expression: request.resource.resource != 'secrets' || oldObject.metadata.name != 'hub-ca' || (object != null && object.?data.orValue({})
        == oldObject.?data.orValue({})) || (has(oldObject.metadata.annotations) && 'hostward.dev/allow-deletion' in oldObject.metadata.annotations)
        || (namespaceObject != null && (has(namespaceObject.metadata.annotations) && 'hostward.dev/allow-deletion' in namespaceObject.metadata.annotations))
      message: it is the hub's CA, and enrolled hosts trust no other. If you mean it, first give it the annotation hostward.dev/allow-deletion
    - expression: request.resource.resource != 'configmaps' || oldObject.metadata.name != 'hub' || (has(oldObject.metadata.annotations)
        && 'hostward.dev/allow-deletion' in oldObject.metadata.annotations) || (namespaceObject != null && (has(namespaceObject.metadata.annotations)
        && 'hostward.dev/allow-deletion' in namespaceObject.metadata.annotations))
      message: it holds the address at which enrolled hosts reach the hub. If you mean it, first give it the annotation hostward.dev/allow-deletion
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-protected-hub
    annotations:
      helm.sh/resource-policy: keep
  spec:
    policyName: hostward-protected-hub
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-protected-kinds
    annotations:
      helm.sh/resource-policy: keep
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - apiextensions.k8s.io
        apiVersions:
        - '*'
        resources:
        - customresourcedefinitions
        operations:
        - DELETE
    validations:
    - expression: '!(oldObject.spec.group == ''hostward.dev'' || (oldObject.spec.group == ''infrastructure.cluster.x-k8s.io''
        && oldObject.metadata.name.startsWith(''hostward''))) || (has(oldObject.metadata.annotations) && ''hostward.dev/allow-deletion''
        in oldObject.metadata.annotations)'
      message: the hub would lose every object of this kind. If you mean it, first give it the annotation hostward.dev/allow-deletion
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-protected-kinds
    annotations:
      helm.sh/resource-policy: keep
  spec:
    policyName: hostward-protected-kinds
    validationActions:
    - Deny
