{{- /* Helm makes a release's own namespace. This one holds the hub's CA, so no uninstall takes it along. */}}
{{- if and .Values.hub.enabled (ne .Release.Namespace "hostward-system") (not (lookup "v1" "Namespace" "" "hostward-system")) }}
apiVersion: v1
kind: Namespace
metadata:
  name: hostward-system
  labels:
    {{- include "hostward.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
