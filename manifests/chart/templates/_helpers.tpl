{{/* The name of the release's objects. It is cut short enough for the longest suffix. */}}
{{- define "nodefit.name" -}}
{{- contains "nodefit" .Release.Name | ternary .Release.Name (printf "%s-nodefit" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* The name of objects outside the release's namespace, where releases could collide. */}}
{{- define "nodefit.clusterName" -}}
{{ include "nodefit.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{/* `nodefit rollout status` finds the replicas by the name label. */}}
{{- define "nodefit.selector" -}}
app.kubernetes.io/name: nodefit
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "nodefit.labels" -}}
{{ include "nodefit.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "nodefit.metadata" -}}
name: {{ include "nodefit.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "nodefit.labels" . | nindent 2 }}
{{- end }}

{{- define "nodefit.clusterMetadata" -}}
name: {{ include "nodefit.clusterName" . }}
labels:
  {{- include "nodefit.labels" . | nindent 2 }}
{{- end }}

{{- define "nodefit.examinerName" -}}
{{ include "nodefit.name" . }}-examiner
{{- end }}

{{/* With a name of its own, the examiner is no replica to the Service or to `rollout status`. */}}
{{- define "nodefit.examinerSelector" -}}
{{ include "nodefit.selector" . | replace "/name: nodefit" "/name: nodefit-examiner" }}
{{- end }}

{{- define "nodefit.examinerLabels" -}}
{{ include "nodefit.labels" . | replace "/name: nodefit" "/name: nodefit-examiner" }}
{{- end }}

{{- define "nodefit.examinerMetadata" -}}
name: {{ include "nodefit.examinerName" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "nodefit.examinerLabels" . | nindent 2 }}
{{- end }}

{{/* The items of a list, each after a line break. */}}
{{- define "nodefit.initContainers" -}}
{{- range .Values.initContainers }}
- {{ set (deepCopy .) "securityContext" (.securityContext | default (include "nodefit.containerSecurity" $ | fromYaml)) | toJson }}
{{- end }}
{{- end }}

{{- define "nodefit.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "nodefit.name" . }}
{{- end }}

{{/* A JSON list. With its own namespace exempt, nodefit cannot block its own replacement. */}}
{{- define "nodefit.exemptNamespaces" -}}
{{- append (.Values.config.exemptNamespaces | default list) .Release.Namespace | uniq | toJson -}}
{{- end }}

{{/* Each of these two is empty if the answer is no. */}}
{{- define "nodefit.steers" -}}
{{- if and .Values.steering.enabled .Values.webhook.enabled }}yes{{ end -}}
{{- end }}

{{- define "nodefit.makesCertificate" -}}
{{- if and .Values.webhook.enabled (not (has .Values.webhook.certificate.source (list "cert-manager" "secret"))) }}yes{{ end -}}
{{- end }}

{{- define "nodefit.webhookHost" -}}
{{ include "nodefit.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "nodefit.steeringNamespace" -}}
{{- dig "steering" "namespace" "" .Values.config | default .Values.steering.namespace | default .Release.Namespace -}}
{{- end }}

{{- define "nodefit.startupTaint" -}}
startup-taint.cluster-autoscaler.kubernetes.io/nodefit
{{- end }}

{{/* Only nodefit lifts that taint, so it must be able to run where the taint is. */}}
{{- define "nodefit.startupToleration" -}}
{{- dict "key" (include "nodefit.startupTaint" .) "operator" "Exists" | toJson -}}
{{- end }}

{{/* Takes an image's values and its default tag. */}}
{{- define "nodefit.reference" -}}
{{- $tag := .image.tag | default .tag -}}
{{- if and .image.digest (contains "@" $tag) }}{{ fail (printf "the tag %s has a digest, so leave `digest` empty" $tag) }}{{ end -}}
{{ .image.repository }}:{{ $tag }}{{ with .image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "nodefit.image" -}}
{{- $_ := required "set image.repository to where you pushed nodefit's image" .Values.image.repository -}}
{{ include "nodefit.reference" (dict "image" .Values.image "tag" .Chart.AppVersion) }}
{{- end }}

{{- define "nodefit.stateName" -}}
{{- dig "rollout" "state" "name" "" .Values.config | default "nodefit-rollout" -}}
{{- end }}

{{- define "nodefit.stateNamespace" -}}
{{- dig "rollout" "state" "namespace" "" .Values.config | default .Release.Namespace -}}
{{- end }}

{{- define "nodefit.certificateSecret" -}}
{{- $certificate := .Values.webhook.certificate -}}
{{- eq $certificate.source "secret" | ternary $certificate.secretName (printf "%s-webhook" (include "nodefit.name" .)) -}}
{{- end }}

{{/* Managed clusters report versions such as v1.33.4-eks-1a2b3c, which no image is tagged with. */}}
{{- define "nodefit.schedulerImage" -}}
{{- $version := semver .Capabilities.KubeVersion.Version -}}
{{- $tag := printf "v%d.%d.%d" $version.Major $version.Minor $version.Patch -}}
{{ include "nodefit.reference" (dict "image" .Values.scheduler.image "tag" $tag) }}
{{- end }}

{{- define "nodefit.podSecurity" -}}
runAsNonRoot: true
{{- if not .Values.securityContext.platformAssignsIDs }}
runAsUser: 65532
runAsGroup: 65532
fsGroup: 65532
{{- end }}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "nodefit.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* A label selector as kubectl's -l takes it. */}}
{{- define "nodefit.selectorText" -}}
{{- $parts := list -}}
{{- range $key, $value := .matchLabels }}{{ $parts = append $parts (print $key "=" $value) }}{{ end -}}
{{- range .matchExpressions -}}
{{- $among := printf "(%s)" (join "," .values) -}}
{{- $forms := dict "In" (print .key " in " $among) "NotIn" (print .key " notin " $among) "Exists" .key "DoesNotExist" (print "!" .key) -}}
{{- $parts = append $parts (get $forms .operator) -}}
{{- end -}}
{{- join "," $parts -}}
{{- end }}

{{- define "nodefit.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- $_ := set $config "exemptNamespaces" (include "nodefit.exemptNamespaces" . | fromJsonArray) -}}
{{- $_ = set $config "schedulerNames" (list .Values.scheduler.name) -}}
{{- $_ = set $config "waking" (set ($config.waking | default dict) "percentageOfNodesToScore" .Values.scheduler.percentageOfNodesToScore) -}}
{{- $_ = set $config "lookups" (set ($config.lookups | default dict) "pullSecrets" .Values.pullSecrets) -}}
{{- $state := dict "name" (include "nodefit.stateName" .) "namespace" (include "nodefit.stateNamespace" .) -}}
{{- $_ = set $config "rollout" (set ($config.rollout | default dict) "state" $state) -}}
{{- $_ = set $config "examiner" (set ($config.examiner | default dict) "namespace" .Release.Namespace) -}}
{{- if not .Values.scheduler.enabled -}}
{{- $_ = set $config.waking "enabled" false -}}
{{- end -}}
{{- if include "nodefit.steers" . -}}
{{- $steering := merge (dict "namespace" (include "nodefit.steeringNamespace" .)) ($config.steering | default dict) .Values.steering -}}
{{- with .Values.webhook.namespaceSelector }}{{ $_ = set $steering "namespaceSelector" (include "nodefit.selectorText" .) }}{{ end -}}
{{- $_ = set $config "steering" $steering -}}
{{- end -}}
apiVersion: nodefit.io/v1alpha1
kind: Config
{{ toYaml $config }}
{{- end }}

{{- define "nodefit.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
enableProfiling: false
leaderElection:
  leaderElect: true
  resourceNamespace: {{ .Release.Namespace | quote }}
  resourceName: {{ include "nodefit.name" . }}
  {{- toYaml .Values.scheduler.leaderElection | nindent 2 }}
percentageOfNodesToScore: {{ .Values.scheduler.percentageOfNodesToScore | int }}
profiles:
- schedulerName: {{ .Values.scheduler.name | quote }}
  pluginConfig:
  # By default preemption proposes a tenth of the nodes, and gives up if nodefit refuses those.
  - name: DefaultPreemption
    args: {minCandidateNodesPercentage: 100}
extenders:
- urlPrefix: http://127.0.0.1:8888
  filterVerb: filter
  prioritizeVerb: prioritize
  preemptVerb: preempt
  weight: {{ .Values.scheduler.weight | int }}
  nodeCacheCapable: true
  ignorable: {{ .Values.scheduler.ignorable }}
{{- end }}

{{/* Takes the root context, the binding's name and namespace ("" for all), and the role.
The account is nodefit's own unless one is given. */}}
{{- define "nodefit.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "nodefit.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .role | default .name | quote }}}
subjects:
- {kind: ServiceAccount, name: {{ .account | default (include "nodefit.name" .root) }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end -}}
