# A role cannot limit what a patch changes. This policy does: the rebalancer may only add and remove its own taint.
# It needs Kubernetes 1.30 or later.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kueue-rebalance
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: rebalancer
      expression: request.userInfo.username == 'system:serviceaccount:kueue-rebalance:kueue-rebalance'
  validations:
    - message: The rebalancer may change nothing but its own PreferNoSchedule taint.
      expression: >-
        object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?annotations == oldObject.metadata.?annotations
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && object.spec.?unschedulable == oldObject.spec.?unschedulable
        && object.spec.?podCIDRs == oldObject.spec.?podCIDRs
        && object.spec.?providerID == oldObject.spec.?providerID
        && object.spec.?taints.orValue([]).filter(t, t.key != 'kueue-rebalance/avoid' || t.effect != 'PreferNoSchedule')
        == oldObject.spec.?taints.orValue([]).filter(t, t.key != 'kueue-rebalance/avoid' || t.effect != 'PreferNoSchedule')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kueue-rebalance
spec:
  policyName: kueue-rebalance
  validationActions: [Deny]
