# Half of the generated nodes meet this spec, and half of those score higher.
version: v1alpha1
compatibilities:
- weight: 100
  rules:
  - &dpdk
    name: dpdk
    matchFeatures:
    - {feature: kernel.loadedmodule, matchExpressions: {vfio_pci: {op: Exists}}}
    - {feature: kernel.config, matchExpressions: {HUGETLBFS: {op: In, value: ["y"]}}}
    - {feature: kernel.version, matchExpressions: {full: {op: Ge, type: version, value: ["5.14"]}}}
    - feature: pci.device
      matchExpressions: {vendor: {op: In, value: ["15b3"]}, class: {op: In, value: ["0200"]}}
  - name: avx512
    matchFeatures:
    - {feature: cpu.cpuid, matchExpressions: {AVX512F: {op: Exists}}}
- weight: 50
  rules: [*dpdk]
