# All that the check reads by default. It has the names of rbac-minimal.yaml, so applying one replaces the other.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-check
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues, cohorts, resourceflavors, topologies, admissionchecks]
    verbs: [list]
  # Their labels decide which ClusterQueues a namespace may use, and whether it has opted in to Red Hat's build.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list]
  # With verified TLS the Agent sends its own token to Kueue. Datadog's chart grants this too.
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # This one is used only with Red Hat's operator.
  - apiGroups: [kueue.openshift.io]
    resources: [kueues]
    resourceNames: [cluster]
    verbs: [get]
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
