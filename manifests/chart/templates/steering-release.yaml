{{- /*
Lifts the gates and taints once the webhook is gone: after an uninstall, and after an upgrade that
turns steering off. The release's own account has lost its rights by then, so the Job has another.
*/ -}}
{{- $steers := include "nodefit.steers" . -}}
{{- $steered := and .Release.IsUpgrade (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" (include "nodefit.clusterName" .)) -}}
{{- if or $steers $steered -}}
{{- $name := printf "%s-release" (include "nodefit.name" .) -}}
{{- $clusterName := printf "%s.release" (include "nodefit.clusterName" .) -}}
{{- $hook := dict "helm.sh/hook" (empty $steers | ternary "post-upgrade" "post-delete") "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}
  annotations: {{ toJson $hook }}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
- {apiGroups: [""], resources: [pods], verbs: [list, patch]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterName }}
  annotations: {{ toJson $hook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $clusterName }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
spec:
  podSelector: {matchLabels: {batch.kubernetes.io/job-name: {{ $name }}}}
  policyTypes: [Ingress, Egress]
  egress: {{ .Values.networkPolicy.egress | default (list dict) | toJson }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 3
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      securityContext:
        {{- include "nodefit.podSecurity" . | nindent 8 }}
      containers:
      - name: release
        image: {{ include "nodefit.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [nodefit, steering, release]
        resources:
          {{- toYaml .Values.nodefit.resources | nindent 10 }}
        securityContext:
          {{- include "nodefit.containerSecurity" . | nindent 10 }}
      tolerations: {{ append (.Values.tolerations | default list) (include "nodefit.startupToleration" . | fromJson) | toJson }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}
