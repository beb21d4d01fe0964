{{- if include "nodefit.steers" . -}}
{{- $name := printf "%s.steering" (include "nodefit.clusterName" .) -}}
{{- $namespace := include "nodefit.steeringNamespace" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
rules:
# To label nodes, and set and lift its own taint. An admission policy confines it to that.
- {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
# To say in a condition why a Pod is pending.
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
# To keep the labels that a DaemonSet's template names.
- {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
# To find a node where a waiting Pod's volume can be made.
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
# To tell whether an autoscaler runs, whose pools must be able to grow.
- {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
{{- if .Values.webhook.namespaceSelector }}
# To evict no Pod whose replacement the webhook would not see.
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
{{- end }}
---
{{ include "nodefit.binding" (dict "root" . "name" $name "kind" "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nodefit-steering], verbs: [get, update]}
# The saved needs and samples. RBAC cannot match the start of a name, so an admission policy does.
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create, update, patch, delete]}
---
{{ include "nodefit.binding" (dict "root" . "name" $name "namespace" $namespace "kind" "Role") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-nodes
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
  - name: from-nodefit
    expression: request.userInfo.username == '{{ include "nodefit.user" . }}'
  variables:
  - name: taints
    expression: oldObject.spec.?taints.orValue([])
  - name: ours
    expression: "'{{ include "nodefit.startupTaint" . }}'"
  validations:
  - expression: >-
      {{ include "nodefit.changesOnly" (dict "map" "labels" "isOurs" (include "nodefit.isSteeringLabel" "key")) }} &&
      {{ include "nodefit.changesOnly" (dict "map" "annotations" "isOurs" "false") }} &&
      object.spec.?taints.orValue([]).filter(taint, taint.key != variables.ours) ==
        variables.taints.filter(taint, taint.key != variables.ours) &&
      object.spec.?taints.orValue([]).all(taint, taint.key != variables.ours || taint in variables.taints ||
        (taint.effect == 'NoSchedule' && taint.?value.orValue('') == 'settling')) &&
      {{ include "nodefit.sameExcept" (dict "field" "spec" "keys" (list "taints")) }} &&
      {{ include "nodefit.sameExcept" (dict "field" "metadata" "keys" (list "labels" "annotations" "managedFields" "resourceVersion")) }}
    message: nodefit may change only its own labels and taint of a Node
    reason: Forbidden
---
{{ include "nodefit.policyBinding" (dict "root" . "name" (print $name "-nodes")) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-state
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [configmaps]}
  matchConditions:
  - name: from-nodefit
    expression: request.userInfo.username == '{{ include "nodefit.user" . }}'
  validations:
  - expression: request.name.startsWith('nodefit-steering-') || request.name in [{{ include "nodefit.stateName" . | squote }}, 'nodefit-lessons', 'nodefit-evictions']
    message: nodefit may write only its own ConfigMaps
    reason: Forbidden
---
{{ include "nodefit.policyBinding" (dict "root" . "name" (print $name "-state")) }}
{{- end }}
