"""The metrics that each replica publishes about its own process: its build, its controllers and Go's runtime."""

from .metric import Metric


def _metric(name: str, type: str, unit: str, description: str, tags: str = '', family: str = '') -> Metric:
    """Declares a metric. Spaces separate its tags. Unless it is given, the family is the name with underscores."""
    return Metric(name, type, unit, description, tags=tuple(tags.split()), family=family or name.replace('.', '_'))


def _under(prefix: str, tags: str, *rows: tuple[str, ...]) -> list[Metric]:
    """Declares metrics with a common prefix and tags. A row is a name, type, unit, description and any more tags."""
    return [
        _metric(f'{prefix}.{name}', type, unit, description, ' '.join((tags, *more)))
        for name, type, unit, description, *more in rows
    ]


RUNTIME = (
    _metric(
        'build_info',
        'gauge',
        '',
        "Always 1; the tags give Kueue's build.",
        'git_version git_commit build_date go_version compiler platform',
        'kueue_build_info',
    ),
    _metric('leader_election.master_status', 'gauge', '', '1 on the leader and 0 on a follower.', 'name'),
    *_under(
        'controller.runtime',
        'controller',
        ('active_workers', 'gauge', 'worker', 'Workers that are reconciling.'),
        ('max_concurrent_reconciles', 'gauge', 'worker', 'The most workers that may reconcile at once.'),
        ('reconcile', 'counter', 'operation', 'Reconciliations.', 'result'),
        ('reconcile_errors', 'counter', 'error', 'Reconciliations that failed.'),
        ('terminal_reconcile_errors', 'counter', 'error', 'Reconciliations that failed and are not retried.'),
        ('reconcile_panics', 'counter', 'error', 'Reconciliations that panicked.'),
        ('reconcile_timeouts', 'counter', 'timeout', 'Reconciliations that ran out of time.'),
        ('reconcile_time.seconds', 'histogram', 'second', 'Length of a reconciliation.'),
    ),
    *_under(
        'controller.runtime',
        '',
        ('webhook_requests', 'counter', 'request', 'Admission webhook requests.', 'webhook code'),
        ('webhook_requests_in_flight', 'gauge', 'request', 'Admission webhook requests being served.', 'webhook'),
        ('webhook_latency.seconds', 'histogram', 'second', 'Time to serve an admission webhook request.', 'webhook'),
        ('webhook_panics', 'counter', 'error', 'Panics in admission webhooks.'),
        ('conversion_webhook_panics', 'counter', 'error', 'Panics in conversion webhooks.'),
    ),
    *_under(
        'workqueue',
        'controller name',
        ('depth', 'gauge', 'item', "Items in a controller's work queue.", 'priority'),
        ('adds', 'counter', 'item', 'Items added to the work queue.'),
        ('retries', 'counter', 'item', 'Items put back for another try.'),
        ('queue_duration.seconds', 'histogram', 'second', 'Time that an item waits in the work queue.'),
        ('work_duration.seconds', 'histogram', 'second', 'Time to process an item.'),
        ('unfinished_work.seconds', 'gauge', 'second', 'Time spent so far on all items in progress.'),
        ('longest_running_processor.seconds', 'gauge', 'second', 'Time spent so far on the oldest item in progress.'),
    ),
    *_under(
        'certwatcher',
        '',
        ('read_certificate', 'counter', 'read', 'Reads of a serving certificate.'),
        ('read_certificate_errors', 'counter', 'error', 'Failed reads of a serving certificate.'),
    ),
    _metric(
        'process.uptime.seconds', 'time_elapsed', 'second', 'Age of the process.', '', 'process_start_time_seconds'
    ),
    *_under(
        'process',
        '',
        ('cpu.seconds', 'counter', 'second', 'User and system CPU time.'),
        ('resident_memory.bytes', 'gauge', 'byte', 'Resident memory.'),
        ('virtual_memory.bytes', 'gauge', 'byte', 'Virtual memory.'),
        ('virtual_memory.max_bytes', 'gauge', 'byte', 'The limit on virtual memory; absent when there is none.'),
        ('open_fds', 'gauge', 'file', 'Open file descriptors.'),
        ('max_fds', 'gauge', 'file', 'The limit on open file descriptors.'),
        ('network_receive.bytes', 'counter', 'byte', 'Data received over the network.'),
        ('network_transmit.bytes', 'counter', 'byte', 'Data sent over the network.'),
    ),
    *_under(
        'go',
        '',
        ('info', 'gauge', '', "Always 1; the tag gives Go's version.", 'go_version'),
        ('goroutines', 'gauge', '', 'Goroutines that exist.'),
        ('threads', 'gauge', 'thread', 'Operating system threads created.'),
        ('gc.duration.seconds', 'summary', 'second', 'Length of a pause for garbage collection.'),
        ('gc.gogc.percent', 'gauge', 'percent', 'Heap growth that starts a garbage collection (GOGC).'),
        ('gc.gomemlimit.bytes', 'gauge', 'byte', "Go's memory limit (GOMEMLIMIT); absent when there is none."),
    ),
    _metric(
        'go.memstats.time_since_last_gc.seconds',
        'time_elapsed',
        'second',
        'Time since the last garbage collection.',
        family='go_memstats_last_gc_time_seconds',
    ),
    *_under(
        'go.memstats',
        '',
        ('alloc_bytes', 'gauge', 'byte', 'Heap memory allocated and not yet freed.'),
        ('alloc_bytes', 'counter', 'byte', 'Heap memory allocated, whether or not freed since.'),
        ('mallocs', 'counter', 'object', 'Heap objects allocated.'),
        ('frees', 'counter', 'object', 'Heap objects freed.'),
        ('heap_objects', 'gauge', 'object', 'Heap objects allocated and not yet freed.'),
        ('heap_alloc.bytes', 'gauge', 'byte', 'Memory in heap objects not yet freed.'),
        ('heap_inuse.bytes', 'gauge', 'byte', 'Memory in heap spans that hold an object.'),
        ('heap_idle.bytes', 'gauge', 'byte', 'Memory in heap spans that hold no object.'),
        ('heap_released.bytes', 'gauge', 'byte', 'Heap memory given back to the operating system.'),
        ('next_gc.bytes', 'gauge', 'byte', 'The heap size that the next garbage collection aims at.'),
        ('stack_inuse.bytes', 'gauge', 'byte', 'Memory in use for stacks.'),
        ('mspan_inuse.bytes', 'gauge', 'byte', 'Memory in use for mspan structures.'),
        ('mcache_inuse.bytes', 'gauge', 'byte', 'Memory in use for mcache structures.'),
        ('sys.bytes', 'gauge', 'byte', 'All memory taken from the operating system.'),
        ('heap_sys.bytes', 'gauge', 'byte', 'Memory taken for the heap.'),
        ('stack_sys.bytes', 'gauge', 'byte', 'Memory taken for stacks.'),
        ('mspan_sys.bytes', 'gauge', 'byte', 'Memory taken for mspan structures.'),
        ('mcache_sys.bytes', 'gauge', 'byte', 'Memory taken for mcache structures.'),
        ('buck_hash.sys_bytes', 'gauge', 'byte', "Memory taken for the profiler's hash table."),
        ('gc.sys_bytes', 'gauge', 'byte', "Memory taken for the garbage collector's metadata."),
        ('other_sys.bytes', 'gauge', 'byte', "Memory taken for the runtime's other needs."),
    ),
)
