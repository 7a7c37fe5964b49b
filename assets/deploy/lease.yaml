# The Lease says which instance reports on Workloads and how far it has got, so that another can carry on from there.
# It is the only object that the check writes. Applying this file again leaves its content as it is.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: kueue-check
  namespace: datadog
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kueue-check-lease
  namespace: datadog
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kueue-check]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kueue-check-lease
  namespace: datadog
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kueue-check-lease}
subjects:
  # The cluster check runners, as Datadog's Helm chart and the Datadog Operator name them.
  - {kind: ServiceAccount, name: datadog-cluster-checks, namespace: datadog}
  - {kind: ServiceAccount, name: datadog-cluster-checks-runner, namespace: datadog}
