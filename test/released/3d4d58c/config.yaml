apiVersion: nodefit.io/v1alpha1
kind: Config
mode: Enforce               # Audit: every node passes and scores 0; rejections are counted and logged
exemptNamespaces: [kube-system, node-feature-discovery]   # the default; their Pods are not checked
schedulerNames: []          # whose Pods to prefetch for, wake and watch for drift; empty means all
checkPlatform: true         # false for nodes that emulate other architectures
reportDrift: true           # an Event when a node changes under a running Pod and no longer fits
watchTimeout: 60s           # the longest watch, which bounds a half-open one; read at start

images:                     # the first match wins
- {match: "registry.example/hpc/*", requireSpec: true}
- {match: "registry.example/*", onLookupFailure: Hold}
- {match: "docker.io/vendor/dpdk:*", specFile: specs/dpdk.yaml}
- {match: "registry.k8s.io/*", skip: true}

registries:                 # a host listed here may be a loopback or link-local address
- {host: "127.0.0.1:5000", plainHTTP: true}
- {host: docker.io, mirrors: [mirror.example], caFile: ca.pem, proxy: "http://proxy.example:3128"}

lookups:
  refreshInterval: 60s      # within which a moved tag or a new artifact takes effect
  timeout: 10s              # for one image
  maxPerHost: 8             # look-ups at a time
  allowedHosts: []          # with those in `registries`, all that may be contacted; empty means any
  pullSecrets:
    enabled: true
    namespaces: []          # empty means all
  dockerConfigFile: docker.json     # default: config.json in $DOCKER_CONFIG or ~/.docker
  credentialProviders: {configFile: providers.yaml, binDir: bin}    # default: none

nodeFeatures:
  nfdNamespace: node-feature-discovery    # its objects merge first
  namespaces: []            # whose NodeFeatures count; empty means all

declaredFeatures:
  infer: true               # false for a cluster whose NodeDeclaredFeatures gate is off
  kubernetesVersion: ""     # overrides the API server's
  staleAfter: 15m           # the age of a heartbeat past which a node's declarations are not trusted
  draining: []              # features for which new dependent Pods are refused
  custom:
  - name: SctpPorts
    when: [{path: "containers|initContainers[].ports[].protocol", equals: SCTP}]
    maxVersion: 1.40.99

waking:
  enabled: true
  percentageOfNodesToScore: 0     # the scheduler's setting; 0 is its default
  perSecond: 50                   # wakes, over all Pods

rollout:
  poolLabels:               # the default; the first that a node has names its pool
  - worker.gardener.cloud/pool
  - karpenter.sh/nodepool
  - eks.amazonaws.com/nodegroup
  - cloud.google.com/gke-nodepool
  - kubernetes.azure.com/agentpool
  poolModes: {}             # name: Enforce or Audit; "*" for all others; the default is `mode`
  namespaceModes: {}        # the same; a rejection stands only where both say Enforce
  state: {namespace: "", name: nodefit-rollout}   # default namespace: the account's own
  isolation: {minStaleNodes: 3, minStaleShare: 0.5}

gardener: {cloudProfileFile: gardener/profile.yaml, shootFile: gardener/shoot.yaml}  # default: none
