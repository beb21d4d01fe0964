# What NFD has found on those nodes, cut down to a few features.
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: cpu-1
  namespace: node-feature-discovery
  labels: {nfd.node.kubernetes.io/node-name: cpu-1}
spec:
  features:
    flags:
      cpu.cpuid:
        elements: {AVX2: {}, FMA3: {}}
      kernel.enabledmodule:
        elements: {nvme: {}}
    attributes:
      kernel.version:
        elements: {full: "6.8.0-1031-aws", major: "6", minor: "8"}
      memory.hugepages:
        elements: {enabled: "false"}
    instances:
      pci.device:
        elements:
        - attributes: {vendor: "1d0f", class: "0200"}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: cpu-2
  namespace: node-feature-discovery
  labels: {nfd.node.kubernetes.io/node-name: cpu-2}
spec:
  features:
    flags:
      cpu.cpuid:
        elements: {AVX2: {}, FMA3: {}}
      kernel.enabledmodule:
        elements: {nvme: {}}
    attributes:
      kernel.version:
        elements: {full: "6.8.0-1031-aws", major: "6", minor: "8"}
      memory.hugepages:
        elements: {enabled: "false"}
    instances:
      pci.device:
        elements:
        - attributes: {vendor: "1d0f", class: "0200"}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: hpc-1
  namespace: node-feature-discovery
  labels: {nfd.node.kubernetes.io/node-name: hpc-1}
spec:
  features:
    flags:
      cpu.cpuid:
        elements: {AVX2: {}, FMA3: {}, AVX512F: {}, AVX512BW: {}, AVX512CD: {}, AVX512DQ: {}, AVX512VL: {}}
      kernel.enabledmodule:
        elements: {nvme: {}, ib_uverbs: {}, mlx5_core: {}}
    attributes:
      kernel.version:
        elements: {full: "6.12.25", major: "6", minor: "12"}
      memory.hugepages:
        elements: {enabled: "true"}
    instances:
      pci.device:
        elements:
        - attributes: {vendor: "15b3", class: "0207"}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: telco-1
  namespace: node-feature-discovery
  labels: {nfd.node.kubernetes.io/node-name: telco-1}
spec:
  features:
    flags:
      cpu.cpuid:
        elements: {AVX2: {}, FMA3: {}}
      kernel.enabledmodule:
        elements: {vfio_pci: {}, ice: {}}
    attributes:
      kernel.version:
        elements: {full: "5.14.0-427.35.1.el9_4.x86_64", major: "5", minor: "14"}
      memory.hugepages:
        elements: {enabled: "true"}
    instances:
      pci.device:
        elements:
        - attributes: {vendor: "8086", class: "0200"}
