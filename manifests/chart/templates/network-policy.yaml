{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nodefit.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nodefit.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # The kubelet's probes need no rule, since a Pod's own node may always reach it.
  ingress:
  - ports:
    - {protocol: TCP, port: {{ .Values.nodefit.metricsPort | int }}}
    {{- if .Values.scheduler.enabled }}
    - {protocol: TCP, port: 10259}
    {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    from: {{ toJson . }}
    {{- end }}
  {{- if .Values.webhook.enabled }}
  - ports:
    - {protocol: TCP, port: {{ .Values.webhook.port | int }}}
    {{- with .Values.networkPolicy.webhookFrom }}
    from: {{ toJson . }}
    {{- end }}
  {{- end }}
  egress: {{ .Values.networkPolicy.egress | default (list dict) | toJson }}
{{- if .Values.examiner.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nodefit.examinerMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nodefit.examinerSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
  - ports:
    - {protocol: TCP, port: {{ .Values.nodefit.metricsPort | int }}}
    {{- with .Values.networkPolicy.metricsFrom }}
    from: {{ toJson . }}
    {{- end }}
  egress: {{ .Values.networkPolicy.egress | default (list dict) | toJson }}
{{- end }}
{{- end }}
