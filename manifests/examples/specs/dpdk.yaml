# yaml-language-server: $schema=../../spec.schema.json
version: v1alpha1
compatibilities:
- description: DPDK through VFIO on an Intel network card
  rules:
  - name: vfio
    matchFeatures:
    - feature: kernel.enabledmodule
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
