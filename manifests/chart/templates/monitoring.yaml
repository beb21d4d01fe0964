{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "nodefit.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "nodefit.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # Gives job="nodefit", which the alerts expect, whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "nodefit.selector" . | nindent 6 }}
  endpoints:
  # Without honorLabels, the target's namespace would replace that of a stuck Pod.
  - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}, honorLabels: true}
  {{- if and .Values.scheduler.enabled .Values.serviceMonitor.scheduler.enabled }}
  - port: scheduler
    interval: {{ .Values.serviceMonitor.interval }}
    scheme: https
    # kube-scheduler signs a new certificate for itself at each start.
    tlsConfig: {insecureSkipVerify: true}
    {{- with .Values.serviceMonitor.scheduler.tokenSecret }}
    authorization: {credentials: {{ toJson . }}}
    {{- else }}
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    {{- end }}
    # The alerts and the dashboard count each target of job="nodefit" as a replica.
    relabelings:
    - {action: replace, targetLabel: job, replacement: nodefit-scheduler}
  {{- end }}
{{- if .Values.examiner.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "nodefit.examinerName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "nodefit.examinerLabels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # Gives job="nodefit-examiner".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "nodefit.examinerSelector" . | nindent 6 }}
  endpoints:
  - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "nodefit.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "nodefit.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- $link := printf "runbook_url: %s/" (trimSuffix "/" .Values.prometheusRule.docsURL) }}
  {{- .Files.Get "monitoring/alerts.yaml" | replace "runbook_url: docs/" $link | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "nodefit.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "nodefit.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  nodefit.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
