{{- if .Values.webhook.enabled -}}
{{- $name := include "nodefit.name" . -}}
{{- $host := include "nodefit.webhookHost" . -}}
{{- $secret := include "nodefit.certificateSecret" . -}}
{{- $source := .Values.webhook.certificate.source -}}
{{- $caBundle := eq $source "secret" | ternary (.Values.webhook.certificate.caBundle | default "" | b64enc) "" -}}

{{- if include "nodefit.makesCertificate" . }}
{{- /* The replicas fill caBundle. Those of an earlier release serve from this Secret until they go. */ -}}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace $secret | default dict }}
{{- if eq (dig "metadata" "labels" "app.kubernetes.io/managed-by" "" $earlier) "Helm" }}
{{- $caBundle = dig "data" "ca.crt" "" $earlier }}
{{- end }}
{{- else if eq $source "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "nodefit.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "nodefit.metadata" . | nindent 2 }}
spec:
  secretName: {{ $secret }}
  dnsNames: [{{ $host }}]
  issuerRef: {kind: Issuer, name: {{ $name }}}
{{- end }}
{{- $kinds := list "Validating" }}
{{- if include "nodefit.steers" . }}
{{- $kinds = append $kinds "Mutating" }}
{{- end }}
{{- range $kind := $kinds }}
{{- $call := dict "root" $ "caBundle" $caBundle "path" (eq $kind "Mutating" | ternary "/mutate" "/validate") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  {{- include "nodefit.clusterMetadata" $ | nindent 2 }}
  {{- if eq $source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
- name: pods.nodefit.io
  failurePolicy: {{ $.Values.webhook.failurePolicy }}
  {{- include "nodefit.webhookCall" $call | nindent 2 }}
  {{- if eq $kind "Mutating" }}
  # To be called again if a later webhook adds a container.
  reinvocationPolicy: IfNeeded
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
# Lets a DaemonSet leave out the nodes that its Pod does not fit.
- name: daemonsets.nodefit.io
  failurePolicy: Ignore
  {{- include "nodefit.webhookCall" $call | nindent 2 }}
  rules:
  - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [daemonsets], scope: Namespaced}
  {{- else }}
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [pods, pods/resize]
    scope: Namespaced
  - apiGroups: [nodefit.io]
    apiVersions: [v1alpha1]
    operations: [CREATE, UPDATE]
    resources: [imagerequirements, clusterimagerequirements]
  matchConditions:
  # A wake or an ungating changes nothing that the webhook checks.
  - name: not-from-nodefit
    expression: request.userInfo.username != '{{ include "nodefit.user" $ }}'
# This one only ever warns, so it never has a reason to hold a write up.
- name: workloads.nodefit.io
  failurePolicy: Ignore
  {{- include "nodefit.webhookCall" $call | nindent 2 }}
  rules:
  {{- range $group, $resources := include "nodefit.workloadResources" $ | fromYaml }}
  - apiGroups: [{{ $group | quote }}]
    apiVersions: ["*"]
    operations: [CREATE, UPDATE]
    resources: {{ toJson $resources }}
    scope: Namespaced
  {{- end }}
  # No person would read the warnings of the writes that these leave out.
  matchConditions:
  - name: not-from-the-controller-manager
    expression: >-
      request.userInfo.username != 'system:kube-controller-manager' &&
      !request.userInfo.username.matches('^system:serviceaccount:kube-system:.*-controller$')
  - name: has-no-controller
    expression: >-
      !has(object.metadata.ownerReferences) ||
      !object.metadata.ownerReferences.exists(owner, has(owner.controller) && owner.controller)
  - name: new-or-changed-or-a-dry-run
    expression: request.operation == 'CREATE' || request.dryRun || object.spec != oldObject.spec
  {{- end }}
{{- end }}
{{- end }}
