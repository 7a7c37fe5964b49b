# Gives the node Agents the roles of rbac-full.yaml and lease.yaml. They run the check when Datadog's Kueue feature or
# an annotation schedules it. This is apart from the default install because every node's Agent can then read every
# Workload.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-check-node-agents
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kueue-check}
subjects:
  # The node Agents, as Datadog's Helm chart and the Datadog Operator name them.
  - {kind: ServiceAccount, name: datadog, namespace: datadog}
  - {kind: ServiceAccount, name: datadog-agent, namespace: datadog}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kueue-check-lease-node-agents
  namespace: datadog
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kueue-check-lease}
subjects:
  # The node Agents, as Datadog's Helm chart and the Datadog Operator name them.
  - {kind: ServiceAccount, name: datadog, namespace: datadog}
  - {kind: ServiceAccount, name: datadog-agent, namespace: datadog}
