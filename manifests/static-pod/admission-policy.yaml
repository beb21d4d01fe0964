# Waking a Pod needs `patch`, which RBAC cannot limit to a field. This policy does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodefit-static
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    # A status update can carry labels and annotations too.
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
  matchConditions:
  - name: from-nodefit
    expression: request.userInfo.username == 'nodefit'
  variables:
  - name: before
    expression: oldObject.metadata.?annotations.orValue({})
  - name: after
    expression: object.metadata.?annotations.orValue({})
  validations:
  - expression: >-
      object.spec == oldObject.spec &&
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      object.metadata.?generateName == oldObject.metadata.?generateName &&
      variables.before.all(key, key == 'nodefit.io/retry' || key in variables.after) &&
      variables.after.all(key, key == 'nodefit.io/retry' ||
        (key in variables.before && variables.before[key] == variables.after[key]))
    message: nodefit may change only the nodefit.io/retry annotation of a Pod
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodefit-static
spec:
  policyName: nodefit-static
  validationActions: [Deny]
