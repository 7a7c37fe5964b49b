# A merge patch for your DatadogAgent: Datadog's own Kueue feature schedules the check, and this project's image runs it.
# It needs rbac-node-agents.yaml. As Datadog configures the instance, the Agent's own token goes to Kueue unverified.
spec:
  features:
    kueue: {enabled: true}
    clusterChecks: {enabled: true}
  override:
    nodeAgent:
      image: {name: 'registry.example.com/agent:7.86.0-kueue'}  # built from assets/deploy/Dockerfile
