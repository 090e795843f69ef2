{{/* Names and namespaces are fixed: the programs look for them, and a cluster has one of each part. */}}

{{- define "hostward.labels" -}}
app.kubernetes.io/part-of: hostward
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
{{- end }}

{{- define "hostward.image" -}}
{{- with .Values.image -}}
{{- $version := ternary (printf "@%s" .digest) (printf ":%s" (.tag | default $.Chart.AppVersion)) (not (empty .digest)) -}}
image: {{ print .repository $version | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{- define "hostward.pullSecrets" -}}
{{- $secrets := list }}
{{- range .Values.image.pullSecrets }}{{ $secrets = append $secrets (dict "name" .) }}{{ end -}}
imagePullSecrets: {{ toJson $secrets }}
{{- end }}

{{- define "hostward.podSecurity" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "hostward.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "hostward.advertise" -}}
{{ .Values.hub.advertise | default "hostward-hub.hostward-system.svc" }}
{{- end }}

{{/* The hub's ports that hosts dial, by name. */}}
{{- define "hostward.ports" -}}
{{- $hub := .Values.hub }}
{{- $ports := dict "link" (int $hub.ports.link) "web" (int $hub.ports.web) }}
{{- if $hub.southbound.enabled }}{{ $_ := set $ports "southbound" (int $hub.southbound.port) }}{{ end }}
{{- if ne (len $ports) (values $ports | uniq | len) }}{{ fail "Each of the hub's ports needs a number of its own." }}{{ end }}
{{- toYaml $ports }}
{{- end }}

{{/* Each object of a file, with the chart's labels. Takes (list $ "files/NAME"). */}}
{{- define "hostward.objects" -}}
{{- $top := first . }}
{{- range $top.Files.Get (last .) | fromYamlArray }}
---
{{ toYaml (merge . (dict "metadata" (dict "labels" (include "hostward.labels" $top | fromYaml)))) }}
{{- end }}
{{- end }}
