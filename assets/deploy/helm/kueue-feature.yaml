# Values for Datadog's Helm chart: its own Kueue feature schedules the check, and this project's image runs it.
# It needs rbac-node-agents.yaml. As Datadog configures the instance, the Agent's own token goes to Kueue unverified.
datadog:
  kueue:
    enabled: true
  clusterChecks:
    enabled: true
clusterAgent:
  confd:
    # The chart renders this line, and stops if there is no name.
    kueue-cluster-name.txt: |
      {{ required "Set datadog.clusterName: the Kueue monitors group by kube_cluster_name" .Values.datadog.clusterName }}
agents:
  image:
    repository: registry.example.com/agent  # built from assets/deploy/Dockerfile
    tag: 7.86.0
    tagSuffix: kueue  # Within the tag, the chart would take it for a prerelease and drop features.
