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
    name: hostward-protected-hosts
    annotations:
      helm.sh/resource-policy: keep
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - hostward.dev
        apiVersions:
        - '*'
        resources:
        - hosts
        operations:
        - DELETE
    validations:
    - expression: '!has(oldObject.spec.machine) || oldObject.spec.?revoked.orValue(false) || (has(oldObject.metadata.annotations)
        && ''clusterctl.cluster.x-k8s.io/delete-for-move'' in oldObject.metadata.annotations) || (has(oldObject.metadata.annotations)
        && ''hostward.dev/allow-deletion'' in oldObject.metadata.annotations)'
      message: a machine holds it, and the hub could neither manage nor clean its node; run `hostward host retire`, or first
        give it the annotation hostward.dev/allow-deletion
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-protected-hosts
    annotations:
      helm.sh/resource-policy: keep
  spec:
    policyName: hostward-protected-hosts
    validationActions:
    - Deny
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
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-deletions-under-way
    annotations:
      helm.sh/resource-policy: keep
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - hostward.dev
        apiVersions:
        - '*'
        resources:
        - hostpools
        - nodemaintenances
        - clusterupgrades
        - clusterchecks
        - clustercapabilities
        - hostusers
        - networks
        - networkdefinitions
        operations:
        - UPDATE
      - apiGroups:
        - infrastructure.cluster.x-k8s.io
        apiVersions:
        - '*'
        resources:
        - hostwardclusters
        - hostwardmachines
        operations:
        - UPDATE
    validations:
    - expression: '!(has(oldObject.metadata.deletionTimestamp) && (has(oldObject.metadata.annotations) && ''hostward.dev/saved''
        in oldObject.metadata.annotations) && !(has(object.metadata.annotations) && ''hostward.dev/saved'' in object.metadata.annotations))'
      message: it is being deleted, and a replace would end that before the hub has cleaned up after it
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-deletions-under-way
    annotations:
      helm.sh/resource-policy: keep
  spec:
    policyName: hostward-deletions-under-way
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-config-depth
    annotations:
      helm.sh/resource-policy: keep
  spec:
    matchConstraints:
      resourceRules:
      - apiGroups:
        - hostward.dev
        apiVersions:
        - '*'
        resources:
        - clustercapabilities
        operations:
        - CREATE
        - UPDATE
    matchConditions:
    - name: config-is-changed
      expression: has(object.spec.config) && (oldObject == null || oldObject.spec.?config != object.spec.?config)
    validations:
    - expression: '(type(dyn(object.spec).config) == map ? dyn(object.spec).config.map(k, dyn(object.spec).config[k]) : type(dyn(object.spec).config)
        == list ? dyn(object.spec).config : []).all(v24, (type(v24) == map ? v24.map(k, v24[k]) : type(v24) == list ? v24
        : []).all(v23, (type(v23) == map ? v23.map(k, v23[k]) : type(v23) == list ? v23 : []).all(v22, (type(v22) == map ?
        v22.map(k, v22[k]) : type(v22) == list ? v22 : []).all(v21, (type(v21) == map ? v21.map(k, v21[k]) : type(v21) ==
        list ? v21 : []).all(v20, (type(v20) == map ? v20.map(k, v20[k]) : type(v20) == list ? v20 : []).all(v19, (type(v19)
        == map ? v19.map(k, v19[k]) : type(v19) == list ? v19 : []).all(v18, (type(v18) == map ? v18.map(k, v18[k]) : type(v18)
        == list ? v18 : []).all(v17, (type(v17) == map ? v17.map(k, v17[k]) : type(v17) == list ? v17 : []).all(v16, (type(v16)
        == map ? v16.map(k, v16[k]) : type(v16) == list ? v16 : []).all(v15, (type(v15) == map ? v15.map(k, v15[k]) : type(v15)
        == list ? v15 : []).all(v14, (type(v14) == map ? v14.map(k, v14[k]) : type(v14) == list ? v14 : []).all(v13, (type(v13)
        == map ? v13.map(k, v13[k]) : type(v13) == list ? v13 : []).all(v12, (type(v12) == map ? v12.map(k, v12[k]) : type(v12)
        == list ? v12 : []).all(v11, (type(v11) == map ? v11.map(k, v11[k]) : type(v11) == list ? v11 : []).all(v10, (type(v10)
        == map ? v10.map(k, v10[k]) : type(v10) == list ? v10 : []).all(v9, (type(v9) == map ? v9.map(k, v9[k]) : type(v9)
        == list ? v9 : []).all(v8, (type(v8) == map ? v8.map(k, v8[k]) : type(v8) == list ? v8 : []).all(v7, (type(v7) ==
        map ? v7.map(k, v7[k]) : type(v7) == list ? v7 : []).all(v6, (type(v6) == map ? v6.map(k, v6[k]) : type(v6) == list
        ? v6 : []).all(v5, (type(v5) == map ? v5.map(k, v5[k]) : type(v5) == list ? v5 : []).all(v4, (type(v4) == map ? v4.map(k,
        v4[k]) : type(v4) == list ? v4 : []).all(v3, (type(v3) == map ? v3.map(k, v3[k]) : type(v3) == list ? v3 : []).all(v2,
        (type(v2) == map ? v2.map(k, v2[k]) : type(v2) == list ? v2 : []).all(v1, type(v1) != map && type(v1) != list))))))))))))))))))))))))'
      message: spec.config has more than 24 levels of lists and objects
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-config-depth
    annotations:
      helm.sh/resource-policy: keep
  spec:
    policyName: hostward-config-depth
    validationActions:
    - Deny
