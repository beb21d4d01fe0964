apiVersion: nodefit.io/v1alpha1
kind: Config
mode: Enforce               # Audit: every node passes and scores 0; rejections are counted and logged
exemptNamespaces: [kube-system, node-feature-discovery]   # the default; their Pods are not checked
exemptPriorityClasses: [system-node-critical]             # the default; nor are these
schedulerNames: []          # the schedulers that ask nodefit; it looks after only their Pods; empty means all
checkPlatform: true         # false for nodes that emulate other architectures
reportDrift: true           # an Event when a node changes under a running Pod and no longer fits
watchTimeout: 60s           # watches are renewed this often, so that a dead one is noticed; read at start
coverageInterval: 30m       # how often serve lists all Pods for the coverage metrics; 0s is never

infer:                      # needs that nobody wrote down
  enabled: true
  cuda: MajorGap            # or Exact, Prefer, Off

images:                     # the first match wins
- {match: "registry.example/hpc/*", requireSpec: true}
- {match: "registry.example/*", onLookupFailure: Hold}
- {match: "docker.io/vendor/dpdk:*", specFile: specs/dpdk.yaml}
- {match: "docker.io/vendor/mpi:*", specFile: specs/rdma.yaml, lookUp: true}
- {match: "registry.k8s.io/*", skip: true}

registries:                 # a host listed here may be a loopback or link-local address
- {host: "127.0.0.1:5000", plainHTTP: true}
- {host: docker.io, mirrors: [mirror.example/hub], caFile: ca.pem, proxy: "http://proxy.example:3128"}

lookups:
  refreshInterval: 60s      # within which a moved tag or a new artifact takes effect
  timeout: 10s              # the longest wait for an answer; a whole look-up may take six times that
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
  infer: true               # false for a 1.36 cluster whose NodeDeclaredFeatures gate is off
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

steering:                   # see steering.md
  enabled: false            # turning it on takes a restart
  namespace: ""             # of its Lease and ConfigMaps; default: the account's own; read at start
  forecastPools: []         # the pools that an autoscaler may grow for a Pod's needs
  maxNeeds: 128             # that nodes are labelled for; one namespace may bring half
  featureTimeout: 5m        # how long a new node keeps its startup taint while NFD is silent
  keepUnusedFor: 24h        # after which a need that nothing names loses its labels
  leaseDuration: 15s        # after which another replica takes over; read at start

gardener: {cloudProfileFile: gardener/profile.yaml, shootFile: gardener/shoot.yaml}  # default: none
