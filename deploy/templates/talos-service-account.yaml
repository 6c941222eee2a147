{{- if not .Values.talosconfigSecret -}}
# Talos answers with a Secret of the same name, which holds a talosconfig.
apiVersion: talos.dev/v1alpha1
kind: ServiceAccount
metadata:
  name: {{ include "belay.name" . }}-talos
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "belay.labels" . | nindent 4 }}
spec:
  roles: ["os:admin"]
{{- end }}
