{{- if .Values.hub.enabled }}
{{- $hub := .Values.hub }}
{{- $name := dict "app.kubernetes.io/name" "hostward-hub" }}
# A replica needs a name of its own that outlasts its pod, or each restart would rewrite the Hosts that it serves.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels: {{- include "hostward.labels" . | nindent 4 }}
spec:
  replicas: {{ $hub.replicas }}
  serviceName: hostward-hub-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ toJson $name }}
  template:
    metadata:
      labels: {{- merge dict $name (include "hostward.labels" . | fromYaml) $hub.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson $hub.podAnnotations }}
    spec:
      serviceAccountName: hostward-hub
      enableServiceLinks: false
      {{- include "hostward.pullSecrets" . | nindent 6 }}
      {{- with $hub.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      nodeSelector: {{ toJson $hub.nodeSelector }}
      tolerations: {{ toJson $hub.tolerations }}
      affinity: {{ toJson $hub.affinity }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{ toJson $name }}
      {{- include "hostward.podSecurity" . | nindent 6 }}
      containers:
      - name: manager
        {{- include "hostward.image" . | nindent 8 }}
        command: [hostward, hub]
        args:
        - --in-cluster
        - {{ print "--advertise=" (include "hostward.advertise" .) | quote }}
        - --bind=0.0.0.0
        - --replica=$(POD_NAME)
        - --log-format={{ $hub.logFormat }}
        {{- range $port, $number := include "hostward.ports" . | fromYaml }}
        - --{{ $port }}-port={{ $number }}
        {{- end }}
        {{- with $hub.ca.existingSecret }}
        - --ca-secret={{ . }}
        {{- end }}
        {{- with $hub.releaseMirror }}
        - {{ print "--release-mirror=" (replace "$" "$$" .) | quote }}
        {{- end }}
        {{- if $hub.southbound.enabled }}
        - --southbound-cert=/etc/southbound/tls.crt
        - --southbound-key=/etc/southbound/tls.key
        {{- end }}
        {{- range $hub.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        {{- range $hub.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports:
        {{- range $port, $number := include "hostward.ports" . | fromYaml }}
        - {name: {{ $port }}, containerPort: {{ $number }}}
        {{- end }}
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
        resources: {{ toJson $hub.resources }}
        {{- include "hostward.containerSecurity" . | nindent 8 }}
      {{- if $hub.southbound.enabled }}
        volumeMounts:
        - {name: southbound, mountPath: /etc/southbound, readOnly: true}
      volumes:
      - name: southbound
        secret:
          secretName: {{ required "Name the southbound port's certificate in hub.southbound.existingSecret." $hub.southbound.existingSecret | quote }}
      {{- end }}
{{- /* With one replica, a budget could only block a drain or allow all. */}}
{{- if and $hub.disruptionBudget.enabled (gt (int $hub.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels: {{- include "hostward.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ toJson $hub.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $name }}
{{- end }}
{{- end }}
