# For workload_events_namespaces. In each of them: kubectl -n NAMESPACE apply -f rbac-namespaced.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kueue-check
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kueue-check
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kueue-check}
subjects:
  # The cluster check runners, as Datadog's Helm chart and the Datadog Operator name them.
  - {kind: ServiceAccount, name: datadog-cluster-checks, namespace: datadog}
  - {kind: ServiceAccount, name: datadog-cluster-checks-runner, namespace: datadog}
  # If the node Agents run the check, name their account instead: datadog, or datadog-agent with the Operator.
