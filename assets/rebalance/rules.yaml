# Recording rules for `kueue-check rebalance`, for a Prometheus that holds one cluster.
#
# Counters go through deriv(), not irate() or rate(). irate() sees only the last two samples. rate() spreads a series
# younger than the window over all of it, so that a node that has just joined looks fully busy.
# Each `and` ends a series with its exporter, and not five minutes later.
groups:
  - name: kueue-rebalance
    interval: 30s
    rules:
      # Percent of the node, 0 to 100.
      - record: machine_cpu_usage_5m
        expr: |
          100 * (1 - avg by (instance) (
            deriv(node_cpu_seconds_total{mode="idle"}[5m])
            and resets(node_cpu_seconds_total{mode="idle"}[5m]) == 0
            and node_cpu_seconds_total{mode="idle"}
          ))
      - record: machine_memory_usage_active
        expr: max by (instance) (100 * (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes))
      - record: machine_memory_usage_5m
        expr: avg_over_time(machine_memory_usage_active[5m]) and machine_memory_usage_active
      # Millicores and bytes: of the pod's own cgroup, or else the sum of its containers.
      - record: container_cpu_usage_total_5m
        expr: |
          1000 * (
            max by (namespace, pod) (
              deriv(container_cpu_usage_seconds_total{pod!="",container="",image=""}[5m])
              and resets(container_cpu_usage_seconds_total{pod!="",container="",image=""}[5m]) == 0
              and container_cpu_usage_seconds_total{pod!="",container="",image=""}
            )
            or sum by (namespace, pod) (max by (container, namespace, pod) (
              deriv(container_cpu_usage_seconds_total{pod!="",container!="",container!="POD"}[5m])
              and resets(container_cpu_usage_seconds_total{pod!="",container!="",container!="POD"}[5m]) == 0
              and container_cpu_usage_seconds_total{pod!="",container!="",container!="POD"}
            ))
          )
      - record: container_memory_working_set_bytes_by_pod
        expr: |
          max by (namespace, pod) (container_memory_working_set_bytes{pod!="",container="",image=""})
          or sum by (namespace, pod) (max by (container, namespace, pod) (
            container_memory_working_set_bytes{pod!="",container!="",container!="POD"}
          ))
