# The parts of a Shoot that nodefit reads.
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: example
spec:
  kubernetes:
    version: 1.34.1
  provider:
    workers:
    - name: general
      machine:
        type: general-4
    - name: secure
      machine:
        type: general-4
        secureBoot: true
    - name: arm
      updateStrategy: AutoInPlaceUpdate
      machine:
        type: arm-4
    - name: pinned
      machine:
        type: classic-2
        image: {name: gardenlinux, version: 1877.2.0}
