# Made by `make generate`. Do not edit.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-protected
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
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-protected
  spec:
    policyName: hostward-protected
    validationActions:
    - Deny
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    name: hostward-protected-cluster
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
    - expression: '!params.spec.?protected.orValue(false) || params.metadata.name != oldObject.spec.?cluster.orValue('''')
        || (has(oldObject.metadata.annotations) && ''clusterctl.cluster.x-k8s.io/delete-for-move'' in oldObject.metadata.annotations)'
      message: its cluster is protected; set spec.protected to false there first
    paramKind:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: HostwardCluster
    failurePolicy: Ignore
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: hostward-protected-cluster
  spec:
    policyName: hostward-protected-cluster
    validationActions:
    - Deny
    paramRef:
      selector: {}
      parameterNotFoundAction: Allow
