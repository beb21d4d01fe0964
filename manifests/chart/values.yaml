image:
  # Where you pushed the image, as with `make image`. Required.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:4f1c..., which `make image` prints. With one, the tag is only a comment.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica schedules. The others keep an index and a cache of their own, ready to take over.
replicas: 2

# nodefit's config file, without apiVersion and kind. A change takes effect without a restart.
# The chart adds the release's namespace to exemptNamespaces, and derives schedulerNames,
# waking.percentageOfNodesToScore, lookups.pullSecrets, examiner.namespace, steering.enabled and
# steering.namespaceSelector. Setting one of those here is refused as "false schema".
config:
  mode: Enforce
  # A list of your own replaces this one, so repeat these two.
  exemptNamespaces: [kube-system, node-feature-discovery]

# Files to put beside the config, by name, for its specFile, caFile and gardener keys.
files: {}

# Lets nodefit look private images up with their Pods' imagePullSecrets. RBAC cannot tell a pull
# secret from another Secret, so this grants `get`, and no other verb, on all Secrets of these
# namespaces. Switched off, images that need a pull secret are placed unchecked.
pullSecrets:
  enabled: true
  # Empty means every namespace.
  namespaces: []

serviceAccount:
  # Such as eks.amazonaws.com/role-arn, for a cloud identity that may pull images. Azure's also needs
  # the label azure.workload.identity/use: "true" in podLabels.
  annotations: {}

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

# Reads the programs of the images that Pods run, in Pods and under an account of its own. It shares
# the config, nodefit's env and volumeMounts, serviceAccount.annotations, and the Pod settings below.
examiner:
  enabled: true
  # One works, and others stand by.
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}

# Puts Pods' needs into their node affinity, so that any scheduler and autoscaler heeds them. The
# other keys of the config's `steering` may be given here too.
# It needs the webhook. Without it, only the Pods that name the scheduler below are checked.
steering:
  enabled: true
  # Cluster Autoscaler's pools whose new nodes start with nodefit's taint, and are scaled up only
  # for the Pods that they fit.
  forecastPools: []

# A second kube-scheduler, which calls nodefit as its extender.
scheduler:
  enabled: true
  # The spec.schedulerName with which a Pod opts in.
  name: nodefit
  image:
    repository: registry.k8s.io/kube-scheduler
    # Empty means the cluster's version at the time of `helm install` or `helm upgrade`.
    tag: ""
    # With a digest the scheduler no longer follows the cluster's version.
    digest: ""
    pullPolicy: IfNotPresent
  # The minor that the API server emulates, such as "1.33", while it does. `nodefit doctor` says.
  emulatedVersion: ""
  # true places Pods unchecked while nodefit does not answer; false makes them wait.
  ignorable: false
  # 100 offers nodefit every node that has room. 0 is kube-scheduler's own sampling.
  percentageOfNodesToScore: 100
  # Of nodefit's score against those of the scheduler's plugins.
  weight: 5
  leaderElection: {leaseDuration: 15s, renewDeadline: 10s, retryPeriod: 1s}
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# Checks Pod updates, resizes, nodefit's annotations, Pods created with a nodeName, and
# ImageRequirements. Warns whoever applies a Pod or workload that fits no node.
webhook:
  enabled: true
  port: 8443
  # Fail refuses every Pod of the selected namespaces while no replica is ready.
  failurePolicy: Ignore
  timeoutSeconds: 2
  # Narrows the namespaces further. The exempt ones are always left out.
  namespaceSelector: {}
  # API groups, such as serving.knative.dev, whose objects get warnings too. Kubernetes's workloads,
  # JobSet, LeaderWorkerSet, Ray, Kubeflow, Volcano, Argo and Spark always do.
  extraWorkloadGroups: []
  certificate:
    # nodefit: each replica makes and renews its own. cert-manager: self-signed and renewed by it.
    # secret: tls.crt and tls.key of your Secret `secretName`, signed by the PEM in `caBundle`.
    source: nodefit
    # Of nodefit's own.
    lifetime: 720h
    secretName: ""
    caBundle: ""

crds:
  # Has an upgrade create the CRDs that the cluster lacks. Helm itself never does.
  addOnUpgrade: true

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Also scrapes the second scheduler, as job="nodefit-scheduler".
  scheduler:
    enabled: false
    # {name, key} of a Secret with the token to send. Empty sends that of Prometheus's own account.
    tokenSecret: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where you publish the docs folder, such as https://git.example/nodefit/docs.
  docsURL: docs

# The dashboard as a ConfigMap, for Grafana's sidecar to find.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Opens only the ports that are in use, also in a namespace that denies all traffic by default.
networkPolicy:
  enabled: false
  # NetworkPolicy peers, such as {namespaceSelector: ...} or {ipBlock: ...}. Empty means anyone.
  metricsFrom: []
  webhookFrom: []
  # NetworkPolicy egress rules, which must allow DNS, the API server and the registries. Empty
  # allows everything.
  egress: []

securityContext:
  # true leaves out the user and group IDs, for a platform that assigns them, as OpenShift does.
  platformAssignsIDs: false

# These run before nodefit, such as to copy a credential plugin into one of `volumes`. One without a
# securityContext gets that of the chart's own containers.
initContainers: []

# One without a labelSelector selects the replicas.
topologySpreadConstraints: []

priorityClassName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
# Empty prefers a different node for each replica.
affinity: {}
volumes: []
