# For the default scheduler's --config.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  # kube-scheduler ignores --kubeconfig once it has --config.
  kubeconfig: /etc/kubernetes/scheduler.conf
profiles:
- schedulerName: default-scheduler
  pluginConfig:
  # By default preemption proposes a tenth of the nodes, and gives up if nodefit refuses those.
  - name: DefaultPreemption
    args: {minCandidateNodesPercentage: 100}
extenders:
- urlPrefix: http://127.0.0.1:8888
  filterVerb: filter
  prioritizeVerb: prioritize
  preemptVerb: preempt
  weight: 5
  nodeCacheCapable: true
  # While nodefit is down, Pods are placed unchecked. With false this scheduler would place no Pod
  # at all, not even those of the exempt namespaces.
  ignorable: true
