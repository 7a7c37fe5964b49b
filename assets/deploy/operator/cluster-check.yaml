# A merge patch for your DatadogAgent: one instance behind Kueue's Service, on a cluster check runner.
# A merge patch replaces lists, so add any env, volumes and volumeMounts that you already have.
spec:
  global:
    # This is the part of Datadog's Kueue feature that tags pods with their queues. The whole switch, features.kueue,
    # would also schedule a second instance of the check.
    env:
      - {name: DD_CLUSTER_AGENT_KUEUE_ENABLED, value: "true"}
  features:
    clusterChecks: {enabled: true, useClusterChecksRunners: true}
  override:
    clusterAgent:
      extraConfd:
        configDataMap:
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
      image: {name: 'registry.example.com/agent:7.86.0-kueue'}  # built from assets/deploy/Dockerfile
      # Whichever of the two the configuration does not use may be absent.
      volumes:
        - name: kueue-token
          secret: {secretName: kueue-check-metrics, optional: true}
        - name: kueue-ca
          configMap: {name: kueue-check-ca, optional: true}
      containers:
        agent:
          volumeMounts:
            - {name: kueue-token, mountPath: /etc/kueue-check/token, readOnly: true}
            - {name: kueue-ca, mountPath: /etc/kueue-check/ca, readOnly: true}
