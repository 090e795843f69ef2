{{- $labels := include "hostward.labels" . | fromYaml }}
{{- if and .Values.hub.enabled .Values.monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels: {{ merge dict .Values.monitoring.serviceMonitor.labels $labels | toJson }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: hostward-hub}
  endpoints:
  - {port: health, path: /metrics, interval: {{ .Values.monitoring.serviceMonitor.interval }}}
{{- end }}
{{- if and .Values.hub.enabled .Values.monitoring.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels: {{ merge dict .Values.monitoring.prometheusRule.labels $labels | toJson }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
