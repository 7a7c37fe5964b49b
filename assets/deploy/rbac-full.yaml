# All that the check can use. It has the names of rbac-minimal.yaml, so applying one replaces the other.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-check
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues]
    verbs: [list]
  # For verified TLS, where the Agent sends its own token. Datadog's chart grants this too.
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # The last two are used only with Red Hat's operator.
  - apiGroups: [kueue.openshift.io]
    resources: [kueues]
    resourceNames: [cluster]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-check
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kueue-check}
subjects:
  # The cluster check runners. For an endpoints check, name the node Agents' account: datadog.
  - {kind: ServiceAccount, name: datadog-cluster-checks, namespace: datadog}
