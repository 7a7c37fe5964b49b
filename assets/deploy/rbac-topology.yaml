# For collect_topology_metrics. This is apart from the default install because it shows every pod's spec.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-check-topology
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-check-topology
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kueue-check-topology}
subjects:
  # The cluster check runners, as Datadog's Helm chart and the Datadog Operator name them.
  - {kind: ServiceAccount, name: datadog-cluster-checks, namespace: datadog}
  - {kind: ServiceAccount, name: datadog-cluster-checks-runner, namespace: datadog}
  # If the node Agents run the check, name their account instead: datadog, or datadog-agent with the Operator.
