# The least that gives Workload events and metrics. The check then lists on every run, and can miss short steps.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-check
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-check
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kueue-check}
subjects:
  # The cluster check runners, as Datadog's Helm chart and the Datadog Operator name them.
  - {kind: ServiceAccount, name: datadog-cluster-checks, namespace: datadog}
  - {kind: ServiceAccount, name: datadog-cluster-checks-runner, namespace: datadog}
  # If the node Agents run the check, name their account instead: datadog, or datadog-agent with the Operator.
