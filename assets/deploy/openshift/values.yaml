# Goes after helm/cluster-check.yaml. Red Hat's build renews its self-signed certificate about every 60 days, so this
# does not verify it, and sends only the token that can read nothing but metrics.
clusterAgent:
  confd:
    kueue.yaml: |
      cluster_check: true
      init_config:
      instances:
        - openmetrics_endpoint: https://kueue-controller-manager-metrics-service.openshift-kueue-operator.svc:8443/metrics
          bearer_token_auth: true
          bearer_token_path: /etc/kueue-check/token/token
          tls_verify: false
          tls_ignore_warning: true
          skip_proxy: true
          collect_workload_metrics: true
