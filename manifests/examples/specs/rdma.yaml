# yaml-language-server: $schema=../../spec.schema.json
version: v1alpha1
compatibilities:
- description: RDMA verbs from user space
  rules:
  - name: verbs
    matchAny:
    - matchFeatures:  # Loaded or built in.
      - feature: kernel.enabledmodule
        matchExpressions:
          ib_uverbs: {op: Exists}
    - matchFeatures:  # Loaded, where NFD cannot list the built-in modules.
      - feature: kernel.loadedmodule
        matchExpressions:
          ib_uverbs: {op: Exists}
  - name: adapter and its driver
    matchAny:
    - matchFeatures:  # NVIDIA ConnectX, as Ethernet or InfiniBand
      - feature: pci.device
        matchExpressions:
          vendor: {op: In, value: ["15b3"]}
          class: {op: In, value: ["0200", "0207"]}
      - feature: kernel.enabledmodule
        matchExpressions:
          mlx5_ib: {op: Exists}
    - matchFeatures:
      - feature: pci.device
        matchExpressions:
          vendor: {op: In, value: ["15b3"]}
          class: {op: In, value: ["0200", "0207"]}
      - feature: kernel.loadedmodule
        matchExpressions:
          mlx5_ib: {op: Exists}
    - matchFeatures:  # AWS Elastic Fabric Adapter
      - feature: pci.device
        matchExpressions:
          vendor: {op: In, value: ["1d0f"]}
          device: {op: InRegexp, value: ["^efa"]}
      - feature: kernel.enabledmodule
        matchExpressions:
          efa: {op: Exists}
    - matchFeatures:
      - feature: pci.device
        matchExpressions:
          vendor: {op: In, value: ["1d0f"]}
          device: {op: InRegexp, value: ["^efa"]}
      - feature: kernel.loadedmodule
        matchExpressions:
          efa: {op: Exists}
