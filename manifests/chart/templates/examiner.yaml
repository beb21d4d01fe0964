{{- if .Values.examiner.enabled -}}
{{- $name := include "nodefit.examinerName" . -}}
{{- $clusterName := print (include "nodefit.clusterName" .) ".examiner" -}}
{{- $metricsPort := int .Values.nodefit.metricsPort -}}
{{- $binding := dict "root" . "account" $name -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodefit.examinerMetadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}
  labels:
    {{- include "nodefit.examinerLabels" . | nindent 4 }}
rules:
# To know which platforms there are, and whether the nodes differ.
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, watch]}
# To know which images are run, and with which commands.
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [nodefit.io], resources: [imageprofiles], verbs: [get, list, watch, create, update, delete]}
---
{{ include "nodefit.binding" (merge (dict "name" $clusterName "kind" "ClusterRole") $binding) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodefit.examinerMetadata" . | nindent 2 }}
rules:
# Pods wait for a profile only while this Lease is held. RBAC cannot limit `create` to a name.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nodefit-examiner], verbs: [get, update]}
---
{{ include "nodefit.binding" (merge (dict "name" $name "namespace" .Release.Namespace "kind" "Role") $binding) }}
{{- if .Values.pullSecrets.enabled }}
{{- range .Values.pullSecrets.namespaces | default (list "") }}
---
{{ include "nodefit.binding" (merge (dict "name" (print $clusterName ".pull-secrets") "role" (print (include "nodefit.clusterName" $) ".pull-secrets") "namespace" . "kind" "ClusterRole") $binding) }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "nodefit.examinerMetadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "nodefit.examinerSelector" . | nindent 4 }}
  ports:
  - {name: metrics, port: {{ $metricsPort }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodefit.examinerMetadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.examiner.replicas | int }}
  selector:
    matchLabels:
      {{- include "nodefit.examinerSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "nodefit.examinerLabels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        # These are read only when a Pod starts.
        checksum/at-start: {{ list .Values.serviceAccount.annotations (dig "examiner" "leaseDuration" "" .Values.config) | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext:
        {{- include "nodefit.podSecurity" . | nindent 8 }}
      {{- if .Values.initContainers }}
      initContainers:
      {{- include "nodefit.initContainers" . | indent 6 }}
      {{- end }}
      containers:
      - name: examiner
        image: {{ include "nodefit.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [nodefit, examiner]
        args:
        - --config=/etc/nodefit/config.yaml
        - --cache-dir=/var/cache/nodefit
        - --metrics-listen=:{{ $metricsPort }}
        - --log-level={{ .Values.nodefit.logLevel }}
        {{- with .Values.nodefit.env }}
        env:
          {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: {{ $metricsPort }}}
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 3
        resources:
          {{- toYaml .Values.examiner.resources | nindent 10 }}
        securityContext:
          {{- include "nodefit.containerSecurity" . | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: config, mountPath: /etc/nodefit, readOnly: true}
        - {name: cache, mountPath: /var/cache/nodefit}
        {{- with .Values.nodefit.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
      - name: config
        configMap: {name: {{ include "nodefit.name" . }}}
      # The examiner bounds this itself. Past a sizeLimit it would be evicted, and begin the same
      # large image again.
      - name: cache
        emptyDir: {}
      {{- with .Values.volumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- with (.Values.affinity).nodeAffinity }}
      affinity: {nodeAffinity: {{ toJson . }}}
      {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}
