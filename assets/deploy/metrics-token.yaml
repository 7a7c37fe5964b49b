# A token that may read /metrics and nothing else. Kueue's default certificate cannot be verified, and the Agent's own
# token must not go to an unverified peer. This one does not expire: delete the Secret to revoke it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kueue-check-metrics
  namespace: datadog
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: kueue-check-metrics
  namespace: datadog
  annotations:
    kubernetes.io/service-account.name: kueue-check-metrics
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-check-metrics
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kueue-check-metrics
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kueue-check-metrics}
subjects:
  - {kind: ServiceAccount, name: kueue-check-metrics, namespace: datadog}
