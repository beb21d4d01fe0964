apiVersion: nodefit.io/v1alpha1
kind: ImageRequirement
metadata:
  name: mongo
  namespace: shop
spec:
  images: ["docker.io/library/mongo:8*"]
  platforms: [linux/amd64]
  compatibilities:
  - rules:
    - name: avx
      matchFeatures:
      - feature: cpu.cpuid
        matchExpressions:
          AVX: {op: Exists}
---
apiVersion: nodefit.io/v1alpha1
kind: ClusterImageRequirement
metadata:
  name: mongo
spec:
  images: ["docker.io/library/mongo:8*"]
  platforms: [linux/amd64]
  compatibilities:
  - rules:
    - name: avx
      matchFeatures:
      - feature: cpu.cpuid
        matchExpressions:
          AVX: {op: Exists}
