# A patch for Kueue's metrics Service: an endpoints check, for a certificate from cert-manager.
# That names the Service and no pod's IP, so the Host header gives the name to verify.
metadata:
  annotations:
    ad.datadoghq.com/endpoints.checks: |
      {
        "kueue": {
          "instances": [{
            "openmetrics_endpoint": "https://%%host%%:8443/metrics",
            "bearer_token_auth": true,
            "tls_ca_cert": "/etc/kueue-check/ca/ca.crt",
            "tls_use_host_header": true,
            "extra_headers": {"Host": "kueue-controller-manager-metrics-service.kueue-system.svc"},
            "skip_proxy": true,
            "collect_workload_metrics": true
          }]
        }
      }
