# What the Cluster Agent reads in order to tag pods with their queues. Datadog's own switch for Kueue grants the same;
# the values for a cluster check turn on the tags without that switch.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-check-tagger
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, clusterqueues, localqueues, resourceflavors]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-check-tagger
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kueue-check-tagger}
subjects:
  - {kind: ServiceAccount, name: datadog-cluster-agent, namespace: datadog}
