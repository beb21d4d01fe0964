image:
  # Where you pushed the image that the Dockerfile builds. Required.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica schedules. The others keep an index and a cache of their own, ready to take over.
replicas: 2

# nodefit's config file, without apiVersion and kind. A change takes effect without a restart.
# The chart adds the release's namespace to exemptNamespaces, and derives schedulerNames,
# waking.percentageOfNodesToScore and lookups.pullSecrets from the values below. Setting one of
# those here is refused as "false schema".
config:
  mode: Enforce
  # A list of your own replaces this one, so repeat these two.
  exemptNamespaces: [kube-system, node-feature-discovery]

# Files to put beside the config, by name, for its specFile, caFile and gardener keys.
files: {}

# Lets nodefit look private images up with their Pods' imagePullSecrets. RBAC cannot tell a pull
# secret from another Secret, so this grants `get` on all Secrets of these namespaces.
pullSecrets:
  enabled: false
  # Empty means every namespace.
  namespaces: []

nodefit:
  logLevel: info
  # Health checks and metrics, on the Pod's address.
  metricsPort: 8889
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  # Of the folder that keeps look-up results across restarts of the container.
  cacheSizeLimit: 1Gi
  # Such as HTTPS_PROXY.
  env: []
  # Of `volumes`, such as a Secret for config.lookups.dockerConfigFile.
  volumeMounts: []

scheduler:
  # The spec.schedulerName with which a Pod opts in.
  name: nodefit
  image:
    repository: registry.k8s.io/kube-scheduler
    # Empty means the cluster's version at the time of `helm install` or `helm upgrade`.
    tag: ""
    pullPolicy: IfNotPresent
  # true places Pods unchecked while nodefit does not answer; false makes them wait.
  ignorable: false
  # 100 offers nodefit every node that has room. 0 is kube-scheduler's own sampling.
  percentageOfNodesToScore: 100
  # Of nodefit's score against those of the scheduler's plugins.
  weight: 5
  leaderElection: {leaseDuration: 15s, renewDeadline: 10s, retryPeriod: 2s}
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# Checks Pod updates, resizes, nodefit's annotations and Pods created with a nodeName.
webhook:
  enabled: true
  port: 8443
  # Fail refuses every Pod of the selected namespaces while no replica is ready.
  failurePolicy: Ignore
  timeoutSeconds: 2
  # Narrows the namespaces further. The exempt ones are always left out.
  namespaceSelector: {}
  certificate:
    # helm: made at install and kept by upgrades. cert-manager: self-signed and renewed by it.
    # secret: tls.crt and tls.key of your Secret `secretName`, signed by the PEM in `caBundle`.
    source: helm
    secretName: ""
    caBundle: ""

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # Where you publish the docs folder, such as https://git.example/nodefit/docs.
  docsURL: docs

# The dashboard as a ConfigMap, for Grafana's sidecar to find.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

priorityClassName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
# Empty prefers a different node for each replica.
affinity: {}
volumes: []
