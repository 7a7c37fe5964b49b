# rules.yaml for a managed Prometheus that several clusters share: every grouping also keeps clusterID.
groups:
  - name: kueue-rebalance
    interval: 30s
    rules:
      - record: machine_cpu_usage_5m
        expr: |
          100 * (1 - avg by (instance, clusterID) (
            deriv(node_cpu_seconds_total{mode="idle"}[5m])
            and resets(node_cpu_seconds_total{mode="idle"}[5m]) == 0
            and node_cpu_seconds_total{mode="idle"}
          ))
      - record: machine_memory_usage_active
        expr: max by (instance, clusterID) (100 * (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes))
      - record: machine_memory_usage_5m
        expr: avg_over_time(machine_memory_usage_active[5m]) and machine_memory_usage_active
      - record: container_cpu_usage_total_5m
        expr: |
          1000 * (
            max by (namespace, pod, clusterID) (
              deriv(container_cpu_usage_seconds_total{pod!="",container="",image=""}[5m])
              and resets(container_cpu_usage_seconds_total{pod!="",container="",image=""}[5m]) == 0
              and container_cpu_usage_seconds_total{pod!="",container="",image=""}
            )
            or sum by (namespace, pod, clusterID) (max by (container, namespace, pod, clusterID) (
              deriv(container_cpu_usage_seconds_total{pod!="",container!="",container!="POD"}[5m])
              and resets(container_cpu_usage_seconds_total{pod!="",container!="",container!="POD"}[5m]) == 0
              and container_cpu_usage_seconds_total{pod!="",container!="",container!="POD"}
            ))
          )
      - record: container_memory_working_set_bytes_by_pod
        expr: |
          max by (namespace, pod, clusterID) (container_memory_working_set_bytes{pod!="",container="",image=""})
          or sum by (namespace, pod, clusterID) (max by (container, namespace, pod, clusterID) (
            container_memory_working_set_bytes{pod!="",container!="",container!="POD"}
          ))
