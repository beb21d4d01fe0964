{{- $name := include "nodefit.name" . -}}
{{- $metricsPort := int .Values.nodefit.metricsPort -}}
{{- $schedules := .Values.scheduler.enabled -}}
{{- $steers := include "nodefit.steers" . -}}
{{- $makesCertificate := include "nodefit.makesCertificate" . -}}
{{- $mountsCertificate := and .Values.webhook.enabled (not $makesCertificate) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodefit.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas | int }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "nodefit.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "nodefit.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: nodefit
        {{- if $schedules }}
        # kube-scheduler reads its configuration once. nodefit reloads its own.
        checksum/scheduler-config: {{ include "nodefit.schedulerConfig" . | sha256sum | quote }}
        {{- end }}
        {{- if $steers }}
        # nodefit reads these, and whether to steer at all, only at start.
        checksum/steering: {{ pick (include "nodefit.config" . | fromYaml).steering "namespace" "leaseDuration" | toJson | sha256sum | quote }}
        {{- end }}
        {{- with .Values.serviceAccount.annotations }}
        # A cloud's identity is put into a Pod only when that is created.
        checksum/service-account: {{ toJson . | sha256sum | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext:
        {{- include "nodefit.podSecurity" . | nindent 8 }}
      {{- if or $schedules .Values.initContainers }}
      initContainers:
      {{- end }}
      {{- include "nodefit.initContainers" . | indent 6 }}
      {{- if $schedules }}
      # A native sidecar: the kubelet starts the scheduler once this startup probe has passed,
      # and stops the scheduler first.
      - name: nodefit
        restartPolicy: Always
      {{- else }}
      containers:
      - name: nodefit
      {{- end }}
        image: {{ include "nodefit.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [nodefit, serve]
        args:
        - --config=/etc/nodefit/config.yaml
        - --cache-dir=/var/cache/nodefit
        - --listen=127.0.0.1:8888
        - --metrics-listen=:{{ $metricsPort }}
        - --log-level={{ .Values.nodefit.logLevel }}
        {{- if .Values.webhook.enabled }}
        - --webhook-listen=:{{ .Values.webhook.port | int }}
        {{- end }}
        {{- if $makesCertificate }}
        - --webhook-configuration={{ include "nodefit.clusterName" . }}
        - --webhook-host={{ include "nodefit.webhookHost" . }}
        - --certificate-lifetime={{ .Values.webhook.certificate.lifetime }}
        {{- else if $mountsCertificate }}
        - --tls-cert-file=/var/run/nodefit/tls/tls.crt
        - --tls-private-key-file=/var/run/nodefit/tls/tls.key
        {{- end }}
        {{- with .Values.nodefit.env }}
        env:
          {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: {{ $metricsPort }}}
        {{- if .Values.webhook.enabled }}
        - {name: webhook, containerPort: {{ .Values.webhook.port | int }}}
        {{- end }}
        startupProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 1
          timeoutSeconds: 2
          failureThreshold: 600
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 2
          failureThreshold: 2
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 3
        resources:
          {{- toYaml .Values.nodefit.resources | nindent 10 }}
        securityContext:
          {{- include "nodefit.containerSecurity" . | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: config, mountPath: /etc/nodefit, readOnly: true}
        - {name: cache, mountPath: /var/cache/nodefit}
        {{- if $mountsCertificate }}
        - {name: certificate, mountPath: /var/run/nodefit/tls, readOnly: true}
        {{- end }}
        {{- with .Values.nodefit.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if $schedules }}
      containers:
      - name: kube-scheduler
        image: {{ include "nodefit.schedulerImage" . | quote }}
        imagePullPolicy: {{ .Values.scheduler.image.pullPolicy }}
        command: [kube-scheduler]
        args:
        - --config=/etc/kube-scheduler/config.yaml
        - --secure-port=10259
        # Spares a role in kube-system. Its metrics then take tokens, not client certificates.
        - --authentication-skip-lookup
        {{- with .Values.scheduler.emulatedVersion }}
        - --emulated-version={{ . }}
        {{- end }}
        {{- with .Values.scheduler.extraArgs }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: scheduler, containerPort: 10259}
        # /healthz passes even while the scheduler cannot list what it needs, and so binds nothing.
        readinessProbe:
          httpGet: {path: /readyz, port: scheduler, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 2
          failureThreshold: 2
        {{- if not .Values.scheduler.ignorable }}
        # This asks nodefit, not the scheduler. A leader without its nodefit can place nothing, so
        # the kubelet stops it, and it releases the lease as it stops. A scheduler that fails to
        # renew its lease exits by itself.
        livenessProbe:
          httpGet: {path: /readyz, port: {{ $metricsPort }}}
          periodSeconds: 1
          timeoutSeconds: 1
          failureThreshold: 4
        # The kubelet restarts a stopped scheduler at once, twice, before it backs off. Each time
        # the scheduler may win the lease back, so one failure is enough to stop it again.
        startupProbe:
          httpGet: {path: /readyz, port: {{ $metricsPort }}}
          periodSeconds: 1
          timeoutSeconds: 1
          failureThreshold: 1
        {{- else }}
        # This scheduler is meant to carry on without its nodefit.
        livenessProbe:
          httpGet: {path: /healthz, port: scheduler, scheme: HTTPS}
          initialDelaySeconds: 15
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 3
        {{- end }}
        resources:
          {{- toYaml .Values.scheduler.resources | nindent 10 }}
        securityContext:
          {{- include "nodefit.containerSecurity" . | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: scheduler-config, mountPath: /etc/kube-scheduler, readOnly: true}
      {{- end }}
      volumes:
      - name: config
        configMap: {name: {{ $name }}}
      {{- if $schedules }}
      - name: scheduler-config
        configMap: {name: {{ $name }}-scheduler}
      {{- end }}
      - name: cache
        emptyDir: {sizeLimit: {{ .Values.nodefit.cacheSizeLimit | quote }}}
      {{- if $mountsCertificate }}
      - name: certificate
        secret: {secretName: {{ include "nodefit.certificateSecret" . | quote }}, defaultMode: 0440}
      {{- end }}
      {{- with .Values.volumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "nodefit.selector" . | nindent 18 }}
        {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
      {{- $replicas := dict "matchLabels" (include "nodefit.selector" $ | fromYaml) }}
      {{- range . }}
      - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $replicas) | toJson }}
      {{- end }}
      {{- end }}
      {{- $tolerations := .Values.tolerations | default list }}
      {{- if $steers }}
      {{- $tolerations = append $tolerations (include "nodefit.startupToleration" . | fromJson) }}
      {{- end }}
      {{- with $tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
