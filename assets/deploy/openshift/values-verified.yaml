# Goes after helm/cluster-check.yaml. Verifies the certificate of Red Hat's build, and sends the Agent's own token.
# The ConfigMap kueue-check-ca has to be copied anew each time that cert-manager renews the certificate.
clusterAgent:
  confd:
    kueue.yaml: |
      cluster_check: true
      init_config:
      instances:
        - openmetrics_endpoint: https://kueue-controller-manager-metrics-service.openshift-kueue-operator.svc:8443/metrics
          bearer_token_auth: true
          tls_ca_cert: /etc/kueue-check/ca/ca.crt
          skip_proxy: true
          collect_workload_metrics: true
