# Three GPU nodes, with the label in which GPU Feature Discovery gives each driver's CUDA version.
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-old
  labels: {nvidia.com/cuda.runtime-version.full: "11.8"}
status:
  nodeInfo: {architecture: amd64, operatingSystem: linux}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-recent
  labels: {nvidia.com/cuda.runtime-version.full: "12.2"}
status:
  nodeInfo: {architecture: amd64, operatingSystem: linux}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-new
  labels: {nvidia.com/cuda.runtime-version.full: "12.8"}
status:
  nodeInfo: {architecture: amd64, operatingSystem: linux}
