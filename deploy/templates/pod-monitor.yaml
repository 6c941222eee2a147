{{- if .Values.monitoring.podMonitor -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "belay.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "belay.labels" . | fromYaml) .Values.monitoring.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "belay.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: monitoring
{{- end }}
