{{/* It always holds "belay", by which the alerts know the scrape job. */}}
{{- define "belay.name" -}}
{{- ternary .Release.Name (print "belay-" .Release.Name) (contains "belay" .Release.Name) -}}
{{- end }}

{{/* Two installs on one Temporal would otherwise take each other's work. */}}
{{- define "belay.taskQueue" -}}
cluster-upgrade-{{ .Values.clusterName }}
{{- end }}

{{- define "belay.selector" -}}
app.kubernetes.io/name: belay
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "belay.labels" -}}
{{ include "belay.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
