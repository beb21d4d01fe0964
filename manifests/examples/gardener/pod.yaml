apiVersion: v1
kind: Pod
metadata:
  name: vault
  annotations:
    nodefit.io/capabilities: gardener-boot-type=secure
spec:
  containers:
  - {name: vault, image: registry.example/vault:1}
