id: kueue
metric_id: kueue
backend_only: false
facets:
  - {groups: [Kueue], name: Workload, path: kueue.workload.name, source: log}
  - {groups: [Kueue], name: Workload Namespace, path: kueue.workload.namespace, source: log}
  - {groups: [Kueue], name: Workload Status, path: kueue.workload.status, source: log}
  - {groups: [Kueue], name: ClusterQueue, path: kueue.cluster_queue, source: log}
  - {groups: [Kueue], name: LocalQueue, path: kueue.local_queue, source: log}
  - {groups: [Kueue], name: LocalQueue Namespace, path: kueue.local_queue_namespace, source: log}
  - {groups: [Kueue], name: Object, path: kueue.object.name, source: log}
  - {groups: [Kueue], name: Object Namespace, path: kueue.object.namespace, source: log}
  - {groups: [Kueue], name: Reason, path: kueue.reason, source: log}
  - {groups: [Kueue], name: Replica Role, path: kueue.replica_role, source: log}
  - {groups: [Kueue], name: Verbosity, path: kueue.klog_verbosity, source: log, type: integer}
  - {groups: [Source Code], name: Logger Name, path: logger.name, source: log}
pipeline:
  type: pipeline
  name: Kueue (independent check)
  enabled: true
  filter:
    query: source:kueue
  processors:
    # Datadog has parsed zap's JSON by now. This gives klog's text the same attributes.
    - type: grok-parser
      name: Parse klog lines
      enabled: true
      source: message
      samples:
        - 'I0102 14:20:12.419169   20005 leaderelection.go:271] successfully acquired lease kueue-system/c1f6bfd2.kueue.x-k8s.io'
        - 'I0102 14:19:34.874419   19819 leaderelection.go:272] "Successfully acquired lease" lock="kueue-system/c1f6bfd2.kueue.x-k8s.io"'
      grok:
        supportRules: |
          _header %{regex("[IWEF]"):kueue.klog_level}%{date("MMdd HH:mm:ss.SSSSSS"):ts}\s+\d+ %{notSpace:caller}\]
          _msg "%{regex("[^\\x22\\\\]*(?:\\\\.[^\\x22\\\\]*)*"):msg}"
          _err err="%{regex("[^\\x22\\\\]*(?:\\\\.[^\\x22\\\\]*)*"):error}"
        matchRules: |
          klog_error %{_header} %{_msg} %{_err}%{data::keyvalue}
          klog_structured %{_header} %{_msg}(?: %{regex("[\\w.-]+=.*")::keyvalue})?
          klog_text %{_header} %{data:msg}

    # Kueue's `status` is a Workload's, and its `source` a watch's. Both names mean something else to Datadog.
    - type: attribute-remapper
      name: Workload status
      enabled: true
      sources: [status]
      target: kueue.workload.status
      <<: &move {sourceType: attribute, targetType: attribute, preserveSource: false, overrideOnConflict: false}
    - type: attribute-remapper
      name: Watch source
      enabled: true
      sources: [source]
      target: kueue.watch_source
      <<: *move

    # zap has no name for verbosity 2 and up, and writes Level(-2).
    - type: grok-parser
      name: Parse the verbosity
      enabled: true
      source: level
      samples: ['Level(-2)']
      grok:
        supportRules: ''
        matchRules: |
          verbosity Level\(-%{integer:kueue.klog_verbosity}\)
    - type: category-processor
      name: Severity from either format
      enabled: true
      target: kueue.klog_severity
      categories:
        - {name: critical, filter: {query: '@level:(dpanic OR panic OR fatal) OR @kueue.klog_level:F'}}
        - {name: error, filter: {query: '@level:error OR @kueue.klog_level:E'}}
        - {name: warn, filter: {query: '@level:warn OR @kueue.klog_level:W'}}
        - {name: info, filter: {query: '@level:info OR @kueue.klog_level:I'}}
        - {name: debug, filter: {query: '@level:debug OR @kueue.klog_verbosity:*'}}
    - type: status-remapper
      name: Status
      enabled: true
      sources: [kueue.klog_severity]
    - type: date-remapper
      name: Date
      enabled: true
      sources: [ts]
    - type: message-remapper
      name: Message
      enabled: true
      sources: [msg]

    # `logger` and `error` are strings, and must move before anything is put under those names.
    - type: attribute-remapper
      name: Logger
      enabled: true
      sources: [logger]
      target: logger.name
      <<: *move
    - type: grok-parser
      name: Parse the caller
      enabled: true
      source: caller
      samples: ['scheduler/scheduler.go:668']
      grok:
        supportRules: ''
        matchRules: |
          caller %{notSpace:logger.file_name}:%{integer:logger.line_number}
    - type: attribute-remapper
      name: Error
      enabled: true
      sources: [error, err]
      target: error.message
      <<: *move
    - type: attribute-remapper
      name: Stack trace
      enabled: true
      sources: [stacktrace]
      target: error.stack
      <<: *move
    - type: arithmetic-processor
      name: Duration from seconds to nanoseconds
      enabled: true
      expression: duration * 1000000000
      target: duration
      replaceMissing: false
    - type: attribute-remapper
      name: Replica role
      enabled: true
      sources: [replica-role]
      target: kueue.replica_role
      <<: *move
    - type: attribute-remapper
      name: Reason
      enabled: true
      sources: [reason, requeueReason]
      target: kueue.reason
      <<: *move

    # A reference is an object, a name or namespace/name, depending on the release and the line.
    - type: attribute-remapper
      name: Workload name
      enabled: true
      sources: [workload.name, Workload.name, targetWorkload.name]
      target: kueue.workload.name
      <<: &copy {sourceType: attribute, targetType: attribute, preserveSource: true, overrideOnConflict: false}
    - type: attribute-remapper
      name: Workload namespace
      enabled: true
      sources: [workload.namespace, Workload.namespace, targetWorkload.namespace]
      target: kueue.workload.namespace
      <<: *copy
    - type: grok-parser
      name: Parse a flat Workload reference
      enabled: true
      source: workload
      samples: ['prod/job-train-de6fc']
      grok:
        supportRules: ''
        matchRules: |
          workload (?:%{notSpace:kueue.workload.namespace}/)?%{notSpace:kueue.workload.name}
    - type: attribute-remapper
      name: ClusterQueue
      enabled: true
      sources: [clusterQueue.name, clusterQueue, clusterqueue]
      target: kueue.cluster_queue
      <<: *copy
    - type: attribute-remapper
      name: LocalQueue name
      enabled: true
      sources: [localQueue.name, queue.name, queue]
      target: kueue.local_queue
      <<: *copy
    - type: attribute-remapper
      name: LocalQueue namespace
      enabled: true
      sources: [localQueue.namespace, queue.namespace]
      target: kueue.local_queue_namespace
      <<: *copy
    - type: grok-parser
      name: Parse a flat LocalQueue reference
      enabled: true
      source: localQueue
      samples: ['prod/gpu']
      grok:
        supportRules: ''
        matchRules: |
          local_queue (?:%{notSpace:kueue.local_queue_namespace}/)?%{notSpace:kueue.local_queue}

    # On other lines, `name` is that of a server or a certificate.
    - type: pipeline
      name: Lines about an object
      enabled: true
      filter:
        query: '@reconcileID:* OR @object.name:*'
      processors:
        - type: attribute-remapper
          name: Object name
          enabled: true
          sources: [object.name, name]
          target: kueue.object.name
          <<: *copy
        - type: attribute-remapper
          name: Namespace of an event's object
          enabled: true
          sources: [object.namespace]
          target: kueue.object.namespace
          <<: *copy
        - type: grok-parser
          name: Namespace of a reconciled object, without a pod group's prefix
          enabled: true
          source: namespace
          samples: ['group/prod']
          grok:
            supportRules: ''
            matchRules: |
              namespace (?:group/)?%{notSpace:kueue.object.namespace}
        - type: attribute-remapper
          name: Reconciliation
          enabled: true
          sources: [reconcileID]
          target: kueue.reconcile_id
          <<: *move
