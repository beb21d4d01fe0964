# yaml-language-server: $schema=../../spec.schema.json
# NVIDIA's GPU feature discovery publishes the driver's version as a node label. k8s.label is
# nodefit's own feature: NFD does not have it, and neither has a machine outside a cluster.
version: v1alpha1
compatibilities:
- description: An NVIDIA GPU with driver 550.54.14 or later
  rules:
  - name: GPU
    matchFeatures:
    - feature: pci.device
      matchExpressions:
        vendor: {op: In, value: ["10de"]}
        class: {op: In, value: ["0300", "0302"]}  # VGA or 3D controller
  - name: driver
    matchFeatures:
    - feature: k8s.label
      matchExpressions:
        nvidia.com/cuda.driver-version.full: {op: Ge, value: ["550.54.14"], type: version}
