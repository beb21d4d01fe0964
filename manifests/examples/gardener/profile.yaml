# The parts of a CloudProfile that nodefit reads. Names and versions are made up.
apiVersion: core.gardener.cloud/v1beta1
kind: CloudProfile
metadata:
  name: example
spec:
  machineCapabilities:  # Earlier names and earlier values are preferred.
  - {name: architecture, values: [amd64, arm64]}
  - {name: network, values: [accelerated, standard]}
  - {name: gardener-boot-type, values: [standard, secure]}
  - {name: gardener-update-type, values: [rolling, in-place]}
  machineTypes:  # A capability that is left out has every value.
  - name: general-4
    capabilities: {architecture: [amd64]}
  - name: classic-2
    capabilities: {architecture: [amd64], network: [standard], gardener-boot-type: [standard]}
  - name: arm-4
    capabilities: {architecture: [arm64], network: [standard]}
  machineImages:
  - name: gardenlinux
    updateStrategy: minor
    versions:
    - version: 2150.0.0
      classification: preview
      capabilityFlavors:
      - {architecture: [amd64]}
    - version: 1877.4.0
      capabilityFlavors:
      - {architecture: [amd64], gardener-boot-type: [standard], gardener-update-type: [rolling]}
      - {architecture: [arm64], gardener-boot-type: [standard], gardener-update-type: [rolling]}
    - version: 1877.3.0
      inPlaceUpdates: {supported: true, minVersionForUpdate: 1877.0.0}
      capabilityFlavors:
      - {architecture: [amd64], gardener-boot-type: [standard]}
      - {architecture: [amd64], gardener-boot-type: [secure]}
      - {architecture: [arm64], gardener-boot-type: [standard]}
    - version: 1877.2.0
      classification: deprecated
      capabilityFlavors:
      - {architecture: [amd64], network: [standard]}
    - version: 1592.9.0
      expirationDate: "2025-06-30T23:59:59Z"
      capabilityFlavors:
      - {architecture: [amd64]}
      - {architecture: [arm64]}
