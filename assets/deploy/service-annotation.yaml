# A patch for Kueue's metrics Service: an endpoints check, for Kueue's default certificate.
metadata:
  annotations:
    ad.datadoghq.com/endpoints.checks: |
      {
        "kueue": {
          "instances": [{
            "openmetrics_endpoint": "https://%%host%%:8443/metrics",
            "bearer_token_auth": true,
            "bearer_token_path": "/etc/kueue-check/token/token",
            "tls_verify": false,
            "tls_ignore_warning": true,
            "skip_proxy": true,
            "collect_workload_metrics": true
          }]
        }
      }
