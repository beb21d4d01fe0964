# No image version boots securely on arm64, so select-image refuses this pool.
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: unservable
spec:
  provider:
    workers:
    - name: secure-arm
      machine:
        type: arm-4
        secureBoot: true
