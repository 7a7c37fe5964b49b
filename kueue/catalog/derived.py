"""Metrics that the check works out itself. Their emitters refer to these entries, and never to their names."""

from .metric import Metric
from .operator import OPERATOR

_JOB = ('kube_namespace', 'kueue_local_queue', 'kueue_cluster_queue', 'kueue_origin')
_RUN = (*_JOB, 'kueue_cluster', 'kueue_resource_flavor')
_CLUSTER_QUEUE = ('kueue_cluster_queue', 'cohort')
_QUOTA = (*_CLUSTER_QUEUE, 'kueue_resource_flavor')

TRANSITIONS = Metric(
    'workload.transitions',
    'count',
    'event',
    'Workload transitions, also those whose events are filtered out or capped.',
    tags=(*_JOB, 'kueue_cluster', 'kueue_transition', 'kueue_outcome'),
)
WAITING = Metric(
    'workload.waiting',
    'gauge',
    'job',
    'Workloads that wait for admission, counted from the API.',
    tags=(*_JOB, 'kueue_wait_cause'),
)
OLDEST_WAIT = Metric('workload.oldest_wait.seconds', 'gauge', 'second', 'The longest current wait, or 0.', tags=_JOB)
WAITING_RESOURCES = Metric(
    'workload.waiting_resources',
    'gauge',
    '',
    'What waiting Workloads ask for.',
    per_resource=True,
    tags=(*_JOB, 'cohort', 'kueue_wait_cause'),
)
HELD_RESOURCES = Metric(
    'workload.held_resources',
    'gauge',
    '',
    'The quota that Workloads hold.',
    per_resource=True,
    tags=(*_RUN, 'cohort', 'kueue_phase'),
)
HELD_TIME = Metric(
    'workload.held_time',
    'count',
    'second',
    'Quota held over time; divide by 3600 for hours.',
    per_resource=True,
    tags=(*_RUN, 'cohort', 'kueue_phase'),
)
WAITING_TIME = Metric(
    'workload.waiting_time',
    'count',
    'second',
    'Resources waited for over time.',
    per_resource=True,
    tags=(*_JOB, 'cohort', 'kueue_wait_cause'),
)
INTERRUPTED_TIME = Metric(
    'workload.interrupted_time',
    'count',
    'second',
    'What runs that ended in an eviction had used since their admission.',
    per_resource=True,
    tags=(*_RUN, 'cohort', 'kueue_eviction_reason'),
)
ENDED_TIME = Metric(
    'workload.ended_time',
    'count',
    'second',
    'What the run with which a job ended had used since its admission.',
    per_resource=True,
    tags=(*_RUN, 'cohort', 'kueue_outcome'),
)

ESTIMATED_WAIT = Metric(
    'cluster_queue.estimated_wait.seconds',
    'gauge',
    'second',
    'The range of time until the last waiting job that can fit starts. Absent without history.',
    tags=('kueue_cluster_queue', 'bound'),
)
AVAILABLE_QUOTA = Metric(
    'cluster_queue.available_quota',
    'gauge',
    '',
    'What a job could get now without preempting, borrowing included. The queues of a cohort overlap, so never sum it.',
    per_resource=True,
    tags=_QUOTA,
)
FREE_QUOTA = Metric(
    'cluster_queue.free_quota',
    'gauge',
    '',
    "The part of the available quota that is the ClusterQueue's own nominal quota. It overlaps too, so never sum it.",
    per_resource=True,
    tags=_QUOTA,
)
FITTING_WORKLOADS = Metric(
    'cluster_queue.fitting_workloads',
    'gauge',
    'job',
    'Waiting jobs that Kueue would admit now, each taken alone.',
    tags=_CLUSTER_QUEUE,
)
BORROWED_TIME = Metric(
    'cluster_queue.borrowed_time',
    'count',
    'second',
    'Quota held beyond the nominal quota, over time.',
    per_resource=True,
    tags=_QUOTA,
)
COHORT_CYCLE = Metric(
    'cluster_queue.cohort_cycle',
    'gauge',
    '',
    "1 while the ClusterQueue admits nothing because its cohort's parents form a cycle. Absent otherwise.",
    tags=_CLUSTER_QUEUE,
)
IDLE_QUOTA = Metric(
    'cohort.idle_quota',
    'gauge',
    '',
    'Quota that nobody holds, in a cohort tree or in a ClusterQueue without a cohort. It may be summed.',
    per_resource=True,
    tags=_QUOTA,
)
NOMINAL_QUOTA = Metric(
    'cohort.nominal_quota',
    'gauge',
    '',
    'All the quota that the ClusterQueues and Cohorts of a tree own, or a ClusterQueue without a cohort.',
    per_resource=True,
    tags=_QUOTA,
)
TOPOLOGY_FREE = Metric(
    'topology.free',
    'gauge',
    '',
    "What is free on a flavor's usable nodes. Only with collect_topology_metrics.",
    per_resource=True,
    tags=('kueue_resource_flavor',),
)
TOPOLOGY_LARGEST_FREE = Metric(
    'topology.largest_free',
    'gauge',
    '',
    'The most that is free within one domain of a level. Only with collect_topology_metrics.',
    per_resource=True,
    tags=('kueue_resource_flavor', 'kueue_topology_level'),
)

FEED_MODE = Metric(
    'feed.mode',
    'gauge',
    'item',
    'Workload feeds, one per configured namespace, that are starting, on watch, on list or down.',
    tags=('kueue_feed_mode',),
)
FEED_LAG = Metric(
    'feed.lag.seconds', 'gauge', 'second', 'How long ago the furthest behind of the feeds was known current.'
)
FEED_GAP = Metric('feed.gap.seconds', 'count', 'second', 'Time that the check knows it could not account for.')
FEED_RELISTS = Metric('feed.relists', 'count', 'request', 'Complete lists of Workloads after the first.')
FEED_MALFORMED = Metric('feed.malformed', 'count', 'item', 'Workload records that could not be understood.')
EVENTS_BACKLOG = Metric(
    'feed.events.backlog', 'gauge', 'event', 'Events that wait for a later run because of max_events_per_run.'
)
EVENTS_DROPPED = Metric('feed.events.dropped', 'count', 'event', 'Events dropped because the backlog was full.')

# Every entry above, in its order.
DERIVED: tuple[Metric, ...] = (*[entry for entry in list(globals().values()) if isinstance(entry, Metric)], *OPERATOR)
