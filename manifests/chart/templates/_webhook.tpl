{{/* How the API server calls one of the webhooks, and for which namespaces. Takes root, path and caBundle. */}}
{{- define "nodefit.webhookCall" -}}
{{- $values := .root.Values.webhook -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ $values.timeoutSeconds | int }}
clientConfig:
  service: {name: {{ include "nodefit.name" .root }}, namespace: {{ .root.Release.Namespace | quote }}, port: 443, path: {{ .path }}}
  {{- with .caBundle }}
  caBundle: {{ . }}
  {{- end }}
namespaceSelector:
  {{- with ($values.namespaceSelector).matchLabels }}
  matchLabels: {{ toJson . }}
  {{- end }}
  matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ include "nodefit.exemptNamespaces" .root }}
  {{- with ($values.namespaceSelector).matchExpressions }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* A YAML map from API groups to the resources whose Pod templates get warnings. */}}
{{- define "nodefit.workloadResources" -}}
{{- $resources := dict
  "" (list "replicationcontrollers")
  "apps" (list "deployments" "statefulsets" "daemonsets" "replicasets")
  "batch" (list "jobs" "cronjobs")
  "argoproj.io" (list "workflows" "workflowtemplates" "cronworkflows" "rollouts") -}}
{{- $wholeGroups := list
  "jobset.x-k8s.io" "leaderworkerset.x-k8s.io" "ray.io" "kubeflow.org" "trainer.kubeflow.org"
  "batch.volcano.sh" "sparkoperator.k8s.io" "spark.apache.org" -}}
{{- range concat $wholeGroups (.Values.webhook.extraWorkloadGroups | default list) -}}
{{- $_ := set $resources . (list "*") -}}
{{- end -}}
{{- toYaml $resources -}}
{{- end }}
