# Gives the example images their specs from files, so that no registry is needed.
apiVersion: nodefit.io/v1alpha1
kind: Config
images:
- {match: "registry.example/dpdk:*", specFile: specs/dpdk.yaml}
- {match: "registry.example/solver:*", specFile: specs/avx512.yaml}
- {match: "registry.example/cuda:*", specFile: specs/nvidia-driver.yaml}
- {match: "*", skip: true}
