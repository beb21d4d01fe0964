# yaml-language-server: $schema=../../spec.schema.json
version: v1alpha1
compatibilities:
- description: DPDK through VFIO on an Intel network card
  rules:
  - name: vfio
    matchAny:
    - matchFeatures:  # Loaded or built in.
      - feature: kernel.enabledmodule
        matchExpressions:
          vfio_pci: {op: Exists}
    - matchFeatures:  # Built in, as NFD up to 0.19 spells it.
      - feature: kernel.enabledmodule
        matchExpressions:
          vfio-pci: {op: Exists}
    - matchFeatures:  # Loaded, where NFD cannot list the built-in modules.
      - feature: kernel.loadedmodule
        matchExpressions:
          vfio_pci: {op: Exists}
  - name: huge pages
    matchFeatures:
    - feature: memory.hugepages
      matchExpressions:
        enabled: {op: IsTrue}
  - name: network card
    matchFeatures:
    - feature: pci.device
      matchExpressions:
        vendor: {op: In, value: ["8086"]}
        class: {op: In, value: ["0200"]}  # Ethernet controller
