# yaml-language-server: $schema=../../spec.schema.json
# An image with two code paths. It runs on either kind of node, and scores higher on the first.
version: v1alpha1
compatibilities:
- tag: avx512
  weight: 100
  rules:
  - name: AVX-512
    matchFeatures:
    - feature: cpu.cpuid
      matchExpressions:
        AVX512F: {op: Exists}
        AVX512BW: {op: Exists}
        AVX512CD: {op: Exists}
        AVX512DQ: {op: Exists}
        AVX512VL: {op: Exists}
- tag: avx2
  weight: 40
  rules:
  - name: AVX2
    matchFeatures:
    - feature: cpu.cpuid
      matchExpressions:
        AVX2: {op: Exists}
        FMA3: {op: Exists}
