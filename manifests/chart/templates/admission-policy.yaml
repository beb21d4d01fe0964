{{- $steers := include "nodefit.steers" . -}}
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
  {{- if $steers }}
  {{- $new := dict "affinity" "object.spec.?affinity.?nodeAffinity" }}
  {{- $old := dict "affinity" "oldObject.spec.?affinity.?nodeAffinity" }}
  # Each variable has a limit on its cost to itself.
  variables:
  - name: keys
    expression: {{ include "nodefit.steeringKeys" . | squote }}
  - name: gates
    expression: oldObject.spec.?schedulingGates.orValue([])
  - name: terms
    expression: {{ include "nodefit.ownTerms" $new | quote }}
  - name: oldTerms
    expression: {{ include "nodefit.ownTerms" $old | quote }}
  - name: preferences
    expression: {{ include "nodefit.ownPreferences" $new | quote }}
  - name: oldPreferences
    expression: {{ include "nodefit.ownPreferences" $old | quote }}
  # The API server itself lets a gated Pod's required terms only grow, so counts tell all.
  - name: ungates
    expression: >-
      variables.gates.exists(gate, gate.name == 'nodefit.io/steering') &&
      object.spec.?schedulingGates.orValue([]) == variables.gates.filter(gate, gate.name != 'nodefit.io/steering') &&
      {{ include "nodefit.sameExcept" (dict "field" "spec" "keys" (list "affinity" "schedulingGates")) }} &&
      (size(variables.oldTerms) == 0 ? variables.terms.all(count, count == 0) : variables.terms == variables.oldTerms) &&
      variables.preferences == variables.oldPreferences
  {{- end }}
  validations:
  - expression: >-
      {{ if $steers }}(object.spec == oldObject.spec || variables.ungates){{ else }}object.spec == oldObject.spec{{ end }} &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      object.metadata.?generateName == oldObject.metadata.?generateName &&
      {{ include "nodefit.changesOnly" (dict "map" "labels" "isOurs" "false") }} &&
      {{ include "nodefit.changesOnly" (dict "map" "annotations" "isOurs" $isOurs) }}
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
