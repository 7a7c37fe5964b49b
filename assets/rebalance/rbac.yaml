# The rebalancer's own identity. The check's ServiceAccount stays read-only.
apiVersion: v1
kind: Namespace
metadata:
  name: kueue-rebalance
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kueue-rebalance
  namespace: kueue-rebalance
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-rebalance
rules:
  - apiGroups: [""]
    resources: [nodes, pods, persistentvolumes]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list]
  # Optional: tells whether the replacement of a pod under Kueue would have to queue.
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues, cohorts, resourceflavors, topologies, admissionchecks]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list]
  # Needed only without --prometheus-url.
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
  # Only --apply uses this rule.
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  # Optional, and only --apply uses it: the taint that steers replacements away from hot nodes. Without this rule a pod
  # is evicted only if the scheduler would choose a cool node by itself. taint-policy.yaml narrows it to that taint.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-rebalance
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kueue-rebalance}
subjects:
  - {kind: ServiceAccount, name: kueue-rebalance, namespace: kueue-rebalance}
---
# Recent evictions, for the cooldown. Made here because a right to create cannot be limited to one name.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kueue-rebalance
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kueue-rebalance
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kueue-rebalance]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kueue-rebalance
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kueue-rebalance}
subjects:
  - {kind: ServiceAccount, name: kueue-rebalance, namespace: kueue-rebalance}
