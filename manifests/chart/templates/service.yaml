apiVersion: v1
kind: Service
metadata:
  {{- include "nodefit.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "nodefit.selector" . | nindent 4 }}
  # By number, since not every controller resolves the port names of a sidecar.
  ports:
  - {name: metrics, port: {{ .Values.nodefit.metricsPort | int }}, targetPort: {{ .Values.nodefit.metricsPort | int }}}
  {{- if and .Values.scheduler.enabled .Values.serviceMonitor.enabled .Values.serviceMonitor.scheduler.enabled }}
  - {name: scheduler, port: 10259, targetPort: 10259}
  {{- end }}
  {{- if .Values.webhook.enabled }}
  - {name: webhook, port: 443, targetPort: {{ .Values.webhook.port | int }}}
  {{- end }}
