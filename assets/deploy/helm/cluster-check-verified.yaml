# Goes after cluster-check.yaml. Verifies Kueue's certificate, and sends the Agent's own rotating token.
clusterAgent:
  confd:
    kueue.yaml: |
      cluster_check: true
      init_config:
      instances:
        - openmetrics_endpoint: https://kueue-controller-manager-metrics-service.kueue-system.svc:8443/metrics
          bearer_token_auth: true
          tls_ca_cert: /etc/kueue-check/ca/ca.crt
          skip_proxy: true
          collect_workload_metrics: true
