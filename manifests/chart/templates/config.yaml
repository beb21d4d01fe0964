{{- include "nodefit.checkFiles" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodefit.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "nodefit.config" . | nindent 4 }}
  {{- with .Values.files }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- if .Values.scheduler.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "nodefit.name" . }}-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "nodefit.schedulerConfig" . | nindent 4 }}
{{- end }}
