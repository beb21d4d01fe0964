# Four nodes as `kubectl get nodes -o yaml` prints them, cut down to what nodefit reads.
---
apiVersion: v1
kind: Node
metadata:
  name: cpu-1
  labels: {karpenter.sh/nodepool: general}
status:
  nodeInfo:
    architecture: amd64
    operatingSystem: linux
    kernelVersion: 6.8.0-1031-aws
    kubeletVersion: v1.34.3
---
apiVersion: v1
kind: Node
metadata:
  name: cpu-2
  labels: {karpenter.sh/nodepool: general}
status:
  nodeInfo:
    architecture: amd64
    operatingSystem: linux
    kernelVersion: 6.8.0-1031-aws
    kubeletVersion: v1.34.3
---
apiVersion: v1
kind: Node
metadata:
  name: hpc-1
  labels: {karpenter.sh/nodepool: hpc}
status:
  nodeInfo:
    architecture: amd64
    operatingSystem: linux
    kernelVersion: 6.12.25
    kubeletVersion: v1.36.1
  declaredFeatures: [RestartAllContainersOnContainerExits]
---
apiVersion: v1
kind: Node
metadata:
  name: telco-1
  labels: {karpenter.sh/nodepool: telco}
status:
  nodeInfo:
    architecture: amd64
    operatingSystem: linux
    kernelVersion: 5.14.0-427.35.1.el9_4.x86_64
    kubeletVersion: v1.34.3
