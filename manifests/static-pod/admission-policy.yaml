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
  # A label or annotation that has no owner in managedFields was set by a webhook, not by the request.
  validations:
  - expression: >-
      object.spec == oldObject.spec &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      object.metadata.?generateName == oldObject.metadata.?generateName &&
      oldObject.metadata.?labels.orValue({}).all(key, false || key in object.metadata.?labels.orValue({})) &&
      object.metadata.?labels.orValue({}).all(key, false ||
      (key in oldObject.metadata.?labels.orValue({}) &&
      oldObject.metadata.?labels.orValue({})[key] == object.metadata.?labels.orValue({})[key]) ||
      (size(dyn(object.metadata).?managedFields.orValue([])) > 0 &&
      !dyn(object.metadata).?managedFields.orValue([]).exists(each,
      ('f:' + key) in each.?fieldsV1[?'f:metadata'][?'f:labels'].orValue({})))) &&
      oldObject.metadata.?annotations.orValue({}).all(key, key == 'nodefit.io/retry' || key in object.metadata.?annotations.orValue({})) &&
      object.metadata.?annotations.orValue({}).all(key, key == 'nodefit.io/retry' ||
      (key in oldObject.metadata.?annotations.orValue({}) &&
      oldObject.metadata.?annotations.orValue({})[key] == object.metadata.?annotations.orValue({})[key]) ||
      (size(dyn(object.metadata).?managedFields.orValue([])) > 0 &&
      !dyn(object.metadata).?managedFields.orValue([]).exists(each,
      ('f:' + key) in each.?fieldsV1[?'f:metadata'][?'f:annotations'].orValue({}))))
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
