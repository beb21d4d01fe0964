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

{{/* The other labels that steering's terms test, as a JSON list. */}}
{{- define "nodefit.steeringKeys" -}}
{{- $pools := list "worker.gardener.cloud/pool" "karpenter.sh/nodepool" "eks.amazonaws.com/nodegroup" "cloud.google.com/gke-nodepool" "kubernetes.azure.com/agentpool" -}}
{{- concat (list "kubernetes.io/os" "kubernetes.io/arch" "node.kubernetes.io/instance-type") (dig "rollout" "poolLabels" $pools .Values.config) | toJson -}}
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
