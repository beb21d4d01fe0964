{{/* Parts of the admission policies. Most are expressions in CEL. */}}

{{/* Takes an expression for a label's key. */}}
{{- define "nodefit.isSteeringLabel" -}}
({{ . }}.startsWith('fit.nodefit.node-restriction.kubernetes.io/') || {{ . }}.startsWith('unfit.nodefit.node-restriction.kubernetes.io/'))
{{- end }}

{{/* Whether the object's `field` is unchanged, apart from its members `keys`. */}}
{{- define "nodefit.sameExcept" -}}
{{- $new := printf "dyn(object.%s)" .field -}}
{{- $old := printf "dyn(oldObject.%s)" .field -}}
({{ $old }}.all(key, key in {{ toJson .keys }} || key in {{ $new }}) && {{ $new }}.all(key, key in {{ toJson .keys }} || (key in {{ $old }} && {{ $old }}[key] == {{ $new }}[key])))
{{- end }}

{{/* Whether this request has changed none of the `map`, "labels" or "annotations", but those for whose
`key` the expression `isOurs` holds. The API server enters all that a request sets in managedFields
before it calls any webhook, so what has no owner there was set by one of those. */}}
{{- define "nodefit.changesOnly" -}}
{{- $new := printf "object.metadata.?%s.orValue({})" .map -}}
{{- $old := printf "oldObject.metadata.?%s.orValue({})" .map -}}
{{- $managers := "dyn(object.metadata).?managedFields.orValue([])" -}}
{{ $old }}.all(key, {{ .isOurs }} || key in {{ $new }}) && {{ $new }}.all(key, {{ .isOurs }} || (key in {{ $old }} && {{ $old }}[key] == {{ $new }}[key]) || (size({{ $managers }}) > 0 && !{{ $managers }}.exists(each, ('f:' + key) in each.?fieldsV1[?'f:metadata'][?'f:{{ .map }}'].orValue({}))))
{{- end }}

{{/* These two take an expression for an `affinity`, and cost one pass over it. The first counts
the tests in each term that steering would not add. */}}
{{- define "nodefit.ownTerms" -}}
{{ .affinity }}.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]).map(term, size(term.?matchFields.orValue([])) + size(term.?matchExpressions.orValue([]).filter(each, !(each.key in variables.keys) && !{{ include "nodefit.isSteeringLabel" "each.key" }})))
{{- end }}

{{- define "nodefit.ownPreferences" -}}
{{ .affinity }}.?preferredDuringSchedulingIgnoredDuringExecution.orValue([]).filter(term, has(term.preference.matchFields) || !term.preference.?matchExpressions.orValue([]).all(each, {{ include "nodefit.isSteeringLabel" "each.key" }}))
{{- end }}

{{/* The other labels that steering's terms test, as a JSON list. */}}
{{- define "nodefit.steeringKeys" -}}
{{- $pools := list "worker.gardener.cloud/pool" "karpenter.sh/nodepool" "eks.amazonaws.com/nodegroup" "cloud.google.com/gke-nodepool" "kubernetes.azure.com/agentpool" -}}
{{- concat (list "kubernetes.io/os" "kubernetes.io/arch" "node.kubernetes.io/instance-type" "karpenter.sh/nodepool") (dig "rollout" "poolLabels" $pools .Values.config) | uniq | toJson -}}
{{- end }}

{{/* Takes the root context and the policy's name. */}}
{{- define "nodefit.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "nodefit.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}
