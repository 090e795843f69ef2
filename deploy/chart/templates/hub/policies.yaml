{{- if and .Values.hub.enabled .Values.admissionPolicies.enabled }}
# RBAC cannot say "its own Secrets". Without this, the right to make one would yield any service account's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-hub-secrets
  labels: {{- include "hostward.labels" . | nindent 4 }}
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
  labels: {{- include "hostward.labels" . | nindent 4 }}
spec:
  policyName: hostward-hub-secrets
  validationActions: [Deny]
{{- include "hostward.objects" (list . "files/protection.yaml") }}
{{- end }}
