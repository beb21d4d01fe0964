{{- $steers := .Values.steering.enabled -}}
{{- $isOurs := empty $steers | ternary "key == 'nodefit.io/retry'" "key in ['nodefit.io/retry', 'nodefit.io/steered']" -}}
# Waking or ungating a Pod needs `patch`, which RBAC cannot limit to a field. This policy does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodefit.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    # A status update can carry labels and annotations too.
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
  matchConditions:
  - name: from-nodefit
    expression: request.userInfo.username == '{{ include "nodefit.user" . }}'
  variables:
  - name: before
    expression: oldObject.metadata.?annotations.orValue({})
  - name: after
    expression: object.metadata.?annotations.orValue({})
  {{- if $steers }}
  - name: gates
    expression: oldObject.spec.?schedulingGates.orValue([])
  - name: oldTerms
    expression: oldObject.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
  - name: oldPreferences
    expression: oldObject.spec.?affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.orValue([])
  - name: preferences
    expression: object.spec.?affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.orValue([])
  # The API server itself lets a gated Pod's required terms only grow.
  - name: ungates
    expression: >-
      variables.gates.exists(gate, gate.name == 'nodefit.io/steering') &&
      object.spec.?schedulingGates.orValue([]) == variables.gates.filter(gate, gate.name != 'nodefit.io/steering') &&
      {{ include "nodefit.sameExcept" (dict "field" "spec" "keys" (list "affinity" "schedulingGates")) }} &&
      object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]).all(term,
        variables.oldTerms.exists(old, old == term) || (
          (!has(term.matchFields) || variables.oldTerms.exists(old, old.?matchFields == term.?matchFields)) &&
          term.?matchExpressions.orValue([]).all(each,
            {{ include "nodefit.isSteeringLabel" "each.key" }} ||
            each.key in {{ include "nodefit.steeringKeys" . }} ||
            variables.oldTerms.exists(old, each in old.?matchExpressions.orValue([]))))) &&
      variables.oldPreferences.all(each, each in variables.preferences) &&
      variables.preferences.all(each, each in variables.oldPreferences || (!has(each.preference.matchFields) &&
        each.preference.matchExpressions.all(test, {{ include "nodefit.isSteeringLabel" "test.key" }})))
  {{- end }}
  validations:
  - expression: >-
      {{ if $steers }}(object.spec == oldObject.spec || variables.ungates){{ else }}object.spec == oldObject.spec{{ end }} &&
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      object.metadata.?generateName == oldObject.metadata.?generateName &&
      variables.before.all(key, {{ $isOurs }} || key in variables.after) &&
      variables.after.all(key, {{ $isOurs }} ||
        (key in variables.before && variables.before[key] == variables.after[key]))
    message: nodefit may change only the nodefit.io/retry annotation of a Pod{{ if $steers }}, and lift its own gate as it adds its own affinity{{ end }}
    reason: Forbidden
  {{- if not .Values.scheduler.enabled }}
  # A scheduler under the same account would write more of the status.
  - expression: >-
      {{ include "nodefit.sameExcept" (dict "field" "status" "keys" (list "conditions")) }} &&
      object.status.?conditions.orValue([]).filter(each, each.type != 'nodefit.io/Fits') ==
        oldObject.status.?conditions.orValue([]).filter(each, each.type != 'nodefit.io/Fits')
    message: nodefit may change only its own condition in a Pod's status
    reason: Forbidden
  {{- end }}
---
{{ include "nodefit.policyBinding" (dict "root" . "name" (include "nodefit.clusterName" .)) }}
