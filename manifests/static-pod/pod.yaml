# nodefit beside the default scheduler. Goes into /etc/kubernetes/manifests on each control-plane
# node. A static Pod can use no service account or ConfigMap, so it reads the host's files.
apiVersion: v1
kind: Pod
metadata:
  name: nodefit
  namespace: kube-system
  labels:
    app.kubernetes.io/name: nodefit
spec:
  # Shares loopback with kube-scheduler, and starts before the network plugin does.
  hostNetwork: true
  priorityClassName: system-node-critical
  # The kubelet admits a static Pod by the number, and does not look the class up.
  priority: 2000001000
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
  - name: nodefit
    image: registry.example/nodefit:0.1.0
    command: [nodefit, serve]
    args:
    - --config=/etc/nodefit/config.yaml
    - --kubeconfig=/etc/nodefit/kubeconfig
    - --cache-dir=/var/cache/nodefit
    - --listen=127.0.0.1:8888
    - --metrics-listen=:8889
    ports:
    - {name: metrics, containerPort: 8889}
    readinessProbe:
      httpGet: {path: /readyz, port: metrics}
      periodSeconds: 5
      timeoutSeconds: 2
      failureThreshold: 2
    # Not /readyz: at boot the API server may come up long after nodefit.
    livenessProbe:
      httpGet: {path: /healthz, port: metrics}
      periodSeconds: 10
      timeoutSeconds: 5
      failureThreshold: 3
    resources:
      requests: {cpu: 100m, memory: 128Mi}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - {name: config, mountPath: /etc/nodefit, readOnly: true}
    - {name: cache, mountPath: /var/cache/nodefit}
  volumes:
  # The folder, not its files, so that nodefit sees a file that was replaced.
  - name: config
    hostPath: {path: /etc/kubernetes/nodefit, type: Directory}
  - name: cache
    emptyDir: {sizeLimit: 1Gi}
