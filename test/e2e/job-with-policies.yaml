# Kubernetes 1.25 accepts this Job and drops both of its policies.
apiVersion: batch/v1
kind: Job
metadata:
  name: solver
spec:
  podFailurePolicy:
    rules:
    - action: FailJob
      onExitCodes: {operator: In, values: [42]}
  podReplacementPolicy: Failed
  suspend: false
  template:
    spec:
      restartPolicy: Never
      hostNetwork: false
      containers:
      - name: solver
        image: plain.test/app:1
        resources:
          requests: {cpu: 0.5, memory: 1024Mi}
