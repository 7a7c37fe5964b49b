# Values for Datadog's Helm chart: one instance behind Kueue's Service, on a cluster check runner.
# As it is, this is for Kueue's default certificate. Add cluster-check-verified.yaml for one from cert-manager.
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
    kueue.yaml: |
      cluster_check: true
      init_config:
      instances:
        - openmetrics_endpoint: https://kueue-controller-manager-metrics-service.kueue-system.svc:8443/metrics
          bearer_token_auth: true
          bearer_token_path: /etc/kueue-check/token/token
          tls_verify: false
          tls_ignore_warning: true
          skip_proxy: true
          collect_workload_metrics: true
clusterChecksRunner:
  enabled: true
  envDict: *tagger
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
