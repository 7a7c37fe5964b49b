name: Kueue
files:
- name: kueue.yaml
  options:
  - template: init_config
    options:
    - template: init_config/openmetrics
  - template: instances
    options:
    - name: bearer_token_auth
      description: |
        Send the token in `bearer_token_path` to the metrics endpoint. The file is read on each run.
        Every supported Kueue release asks for a token that may `get` the URL `/metrics`.
      display_priority: 2
      value:
        type: boolean
        example: false
    - name: bearer_token_path
      description: The file that holds the token for `bearer_token_auth`.
      display_priority: 2
      value:
        type: string
        example: /var/run/secrets/kubernetes.io/serviceaccount/token
        require_trusted_provider: true
    - name: collect_workload_events
      description: |
        Send an event for each step in a Workload's life. This needs `get` and `list` on
        `workloads.kueue.x-k8s.io`, and `watch` to see every step.
        When false, and `collect_workload_metrics` is not true, the Kubernetes API is never called.
      value:
        type: boolean
        example: true
    - name: collect_workload_metrics
      description: |
        Send the `kueue.workload.*` metrics: who waits and why, and the resource time that each queue holds.
        Unless set, it is true where the Agent's own Kueue feature is on, and else follows `collect_workload_events`.
      value:
        type: boolean
        example: true
        display_default: null
    - name: collect_topology_metrics
      description: |
        Send the `kueue.topology.*` metrics: what is free on each flavor's nodes, and the most within one rack or
        other domain. This lists Nodes and Pods every few minutes, which is a real cost on a large cluster.
      value:
        type: boolean
        example: false
    - name: workload_labels_as_tags
      description: |
        Label to tag name, for events and the `kueue.workload.*` metrics. The label is taken from the Workload, or else
        from its pod templates. Beyond 500 values for one tag, further ones are sent as `other`.
      value:
        type: object
        additionalProperties:
          type: string
        example:
          example.com/user: user
    - name: lease
      description: |
        NAMESPACE/NAME of the Lease that elects the one instance that reports on Workloads, and records how far it has
        got. The default is `kueue-check` in the Agent pod's namespace, and an empty string turns it off. The check never
        creates the Lease. Where it is missing or may not be updated, the check only reads.
      value:
        type: string
        example: datadog/kueue-check
        display_default: null
    - name: workload_events_namespaces
      description: |
        Read Workloads only in these namespaces; a Role in each is enough. All namespaces by default.
        Instances with different lists share a large cluster between them.
      value:
        type: array
        items:
          type: string
        example:
        - team-a
        - team-b
    - name: workload_event_types
      description: The transitions that become events. All by default. Metrics count every transition regardless.
      value:
        type: array
        items:
          type: string
          enum: [created, pending, quota_reserved, admitted, running, evicted, finished, deleted]
        example:
        - evicted
        - finished
    - name: max_events_per_run
      description: Events beyond this number wait for later runs, in a backlog of up to 50,000.
      value:
        type: integer
        minimum: 1
        example: 1000
    - name: report_workloads
      description: |
        When this instance sends Workload events and metrics:
          leader - only while its endpoint is Kueue's leader, for one instance per replica
          always - whichever replica answers, for one instance behind the Service
          auto   - `leader` with a `kube_endpoint_ip` tag or an IP endpoint outside a cluster check, else `always`
      value:
        type: string
        enum: [auto, leader, always]
        example: auto
    - name: kube_config_dict
      description: An inline kubeconfig. By default the Agent's own service account is used.
      secret: true
      value:
        type: object
        example:
          current-context: main
          contexts:
          - name: main
            context: {cluster: main, user: agent}
          clusters:
          - name: main
            cluster: {server: 'https://kubernetes.example.com', certificate-authority: /path/to/ca.crt}
          users:
          - name: agent
            user: {tokenFile: /path/to/token}
    - name: resource_name_map
      description: |
        Resource name to metric suffix. Whole NVIDIA, AMD and Intel GPUs are `gpu`, and all but
        `cpu` and `memory` are `other`. `cpu`, `memory` and `nvidia.com/gpu` cannot be moved.
      value:
        type: object
        additionalProperties:
          type: string
        example:
          google.com/tpu: tpu
    - name: collect_follower_metrics
      description: Also send the queue metrics that follower replicas publish. Sums then count each replica.
      value:
        type: boolean
        example: false
    - name: collect_local_queue_metrics
      description: Send Kueue's `kueue.local_queue.*` metrics. When false they are not parsed either.
      value:
        type: boolean
        example: true
    - template: instances/openmetrics
      overrides:
        openmetrics_endpoint.value.example: https://kueue-controller-manager-metrics-service.kueue-system.svc:8443/metrics
        openmetrics_endpoint.display_priority: 3
        openmetrics_endpoint.required: false
        openmetrics_endpoint.enabled: true
        openmetrics_endpoint.value.display_default: null
        openmetrics_endpoint.description: |
          The URL of Kueue's metrics. Without it the instance reports on Workloads only, which is how to shard.
  - template: logs
    example:
    - type: docker
      source: kueue
      service: kueue
