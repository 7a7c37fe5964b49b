# The default install, for a cluster check: kubectl apply -k assets/deploy
# The files assume that the Agent is in the namespace datadog, and that its Helm release or DatadogAgent is named datadog.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac-full.yaml
  - lease.yaml
  - metrics-token.yaml
  - rbac-cluster-agent.yaml
