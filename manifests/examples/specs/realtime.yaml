# yaml-language-server: $schema=../../spec.schema.json
version: v1alpha1
compatibilities:
- description: A real-time kernel, 5.15 or later, that can run CPUs without a tick
  rules:
  - name: real-time
    matchFeatures:
    - feature: kernel.config
      matchExpressions:
        PREEMPT_RT: {op: In, value: ["y"]}
        NO_HZ_FULL: {op: In, value: ["y"]}
  - name: kernel 5.15
    matchAny:
    - matchFeatures:
      - feature: kernel.version
        matchExpressions:
          major: {op: Ge, value: ["6"]}
    - matchFeatures:
      - feature: kernel.version
        matchExpressions:
          major: {op: In, value: ["5"]}
          minor: {op: Ge, value: ["15"]}
