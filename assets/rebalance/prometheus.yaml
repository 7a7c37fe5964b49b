# What a Prometheus that runs in the cluster needs for `kueue-check rebalance`. Merge it into your configuration.
# Its ServiceAccount must list and watch nodes and pods, and get nodes/metrics.
global:
  scrape_interval: 30s

rule_files:
  - rules.yaml

scrape_configs:
  - job_name: kubernetes-cadvisor
    scheme: https
    metrics_path: /metrics/cadvisor
    authorization:
      credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token
    tls_config:
      # Kubelets need serving certificates from the cluster's CA (serverTLSBootstrap: true).
      ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    kubernetes_sd_configs:
      - role: node

  - job_name: node-exporter
    kubernetes_sd_configs:
      - role: pod
    relabel_configs:
      # This job's numbers decide evictions: trust only the namespaces where administrators run node-exporter.
      - source_labels: [__meta_kubernetes_namespace]
        regex: kube-system|monitoring
        action: keep
      # Discovery makes a target of every declared port.
      - source_labels: [__meta_kubernetes_pod_name, __meta_kubernetes_pod_container_port_number]
        regex: (.+-)?node-exporter-.+;9100
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
