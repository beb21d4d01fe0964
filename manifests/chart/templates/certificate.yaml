{{- if include "nodefit.makesCertificate" . -}}
{{- $configuration := include "nodefit.clusterName" . -}}
{{- $name := print $configuration ".certificate" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
rules:
# For each replica to enter its certificate in caBundle. The policy below confines it to that.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [{{ quote $configuration }}]
  verbs: [list, watch, patch]
---
{{ include "nodefit.binding" (dict "root" . "name" $name "kind" "ClusterRole") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [admissionregistration.k8s.io]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  matchConditions:
  - name: from-nodefit
    expression: request.userInfo.username == '{{ include "nodefit.user" . }}'
  validations:
  - expression: >-
      size(object.webhooks) == size(oldObject.webhooks) &&
      dyn(object.webhooks).all(hook, dyn(oldObject.webhooks).exists(old, size(old) == size(hook) &&
        hook.all(key, key in old && (key == 'clientConfig' || hook[key] == old[key])) &&
        hook.clientConfig.?service == old.clientConfig.?service)) &&
      {{ include "nodefit.sameExcept" (dict "field" "metadata" "keys" (list "generation" "managedFields" "resourceVersion")) }}
    message: nodefit may change only the caBundle of its webhooks
    reason: Forbidden
---
{{ include "nodefit.policyBinding" (dict "root" . "name" $name) }}
{{- end }}
