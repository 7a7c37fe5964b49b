# Values for Datadog's Helm chart: one instance per Kueue pod, on the node Agent beside it.
# The check's configuration is on Kueue's Service: service-annotation.yaml or service-annotation-verified.yaml.
datadog:
  clusterChecks:
    enabled: true
  # This is the part of Datadog's Kueue feature that tags pods with their queues. The whole switch,
  # datadog.kueue.enabled, would also schedule a second instance of the check.
  envDict: &tagger
    DD_CLUSTER_AGENT_KUEUE_ENABLED: "true"
clusterAgent:
  envDict: *tagger
  confd:
    # The chart renders this line, and stops if there is no name.
    kueue-cluster-name.txt: |
      {{ required "Set datadog.clusterName: the Kueue monitors group by kube_cluster_name" .Values.datadog.clusterName }}
agents:
  image:
    repository: registry.example.com/agent  # built from assets/deploy/Dockerfile
    tag: 7.86.0
    tagSuffix: kueue  # Within the tag, the chart would take it for a prerelease and drop features.
  # Whichever of the two the configuration does not use may be absent.
  volumes:
    - name: kueue-token
      secret: {secretName: kueue-check-metrics, optional: true}
    - name: kueue-ca
      configMap: {name: kueue-check-ca, optional: true}
  volumeMounts:
    - {name: kueue-token, mountPath: /etc/kueue-check/token, readOnly: true}
    - {name: kueue-ca, mountPath: /etc/kueue-check/ca, readOnly: true}
