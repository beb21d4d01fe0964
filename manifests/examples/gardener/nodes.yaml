# secure-old is still to be replaced: it runs an older OS than its pool asks for.
---
apiVersion: v1
kind: Node
metadata:
  name: general-1
  labels: {worker.gardener.cloud/pool: general, node.kubernetes.io/instance-type: general-4}
status:
  nodeInfo: {operatingSystem: linux, architecture: amd64, osImage: Garden Linux 1877.4}
---
apiVersion: v1
kind: Node
metadata:
  name: secure-1
  labels: {worker.gardener.cloud/pool: secure, node.kubernetes.io/instance-type: general-4}
status:
  nodeInfo: {operatingSystem: linux, architecture: amd64, osImage: Garden Linux 1877.3}
---
apiVersion: v1
kind: Node
metadata:
  name: secure-old
  labels: {worker.gardener.cloud/pool: secure, node.kubernetes.io/instance-type: general-4}
status:
  nodeInfo: {operatingSystem: linux, architecture: amd64, osImage: Garden Linux 1877.2}
