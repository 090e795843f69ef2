{{- if .Values.hub.enabled }}
{{- $service := .Values.hub.service }}
apiVersion: v1
kind: Service
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels: {{- include "hostward.labels" . | nindent 4 }}
  annotations: {{ toJson $service.annotations }}
spec:
  type: {{ $service.type }}
  {{- if ne $service.type "ClusterIP" }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy }}
  {{- end }}
  {{- if eq $service.type "LoadBalancer" }}
  {{- with $service.loadBalancerClass }}
  loadBalancerClass: {{ quote . }}
  {{- end }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector: {app.kubernetes.io/name: hostward-hub}
  ports:
  {{- range $port, $number := include "hostward.ports" . | fromYaml }}
  - name: {{ $port }}
    port: {{ $number }}
    targetPort: {{ $port }}
    {{- if eq $service.type "NodePort" }}
    nodePort: {{ $number }}
    {{- end }}
  {{- end }}
---
# The health port, which is kept off the load balancer. A replica that is not ready is the one to scrape.
apiVersion: v1
kind: Service
metadata:
  name: hostward-hub-replicas
  namespace: hostward-system
  labels:
    {{- include "hostward.labels" . | nindent 4 }}
    app.kubernetes.io/name: hostward-hub
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: hostward-hub}
  ports:
  - {name: health, port: 7445, targetPort: health}
{{- end }}
