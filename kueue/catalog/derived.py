"""Metrics that the check works out itself."""

from .metric import Metric
from .operator import OPERATOR

_QUEUE = ('kube_namespace', 'kueue_local_queue', 'kueue_cluster_queue')
_HELD = (*_QUEUE, 'kueue_resource_flavor', 'kueue_phase')
_WAITING = (*_QUEUE, 'kueue_wait_cause')
_CLUSTER_QUEUE = ('kueue_cluster_queue',)

DERIVED: tuple[Metric, ...] = (
    Metric(
        'workload.transitions',
        'count',
        'event',
        'Workload transitions, also those whose events are filtered out or capped.',
        tags=(*_QUEUE, 'kueue_transition', 'kueue_outcome'),
    ),
    Metric(
        'workload.waiting', 'gauge', 'job', 'Workloads that wait for admission, counted from the API.', tags=_WAITING
    ),
    Metric('workload.oldest_wait.seconds', 'gauge', 'second', 'The longest current wait, or 0.', tags=_QUEUE),
    Metric('workload.waiting_resources', 'gauge', '', 'What waiting Workloads ask for.', True, _WAITING),
    Metric('workload.held_resources', 'gauge', '', 'The quota that Workloads hold.', True, _HELD),
    Metric('workload.held_time', 'count', 'second', 'Quota held over time; divide by 3600 for hours.', True, _HELD),
    Metric('workload.waiting_time', 'count', 'second', 'Resources waited for over time.', True, _WAITING),
    Metric(
        'workload.interrupted_time',
        'count',
        'second',
        'What runs that ended in an eviction had used since their admission.',
        True,
        (*_QUEUE, 'kueue_resource_flavor', 'kueue_eviction_reason'),
    ),
    Metric(
        'cluster_queue.estimated_wait.seconds',
        'gauge',
        'second',
        'The range of time until the last waiting job that can fit starts. Absent without history.',
        tags=(*_CLUSTER_QUEUE, 'bound'),
    ),
    Metric(
        'cluster_queue.free_quota',
        'gauge',
        '',
        'Nominal quota that neither the ClusterQueue nor a borrower in its cohort holds.',
        True,
        (*_CLUSTER_QUEUE, 'kueue_resource_flavor'),
    ),
    Metric(
        'cluster_queue.fitting_workloads',
        'gauge',
        'job',
        'Queued Workloads of which each alone would fit into the free quota.',
        tags=_CLUSTER_QUEUE,
    ),
    Metric(
        'feed.mode',
        'gauge',
        'item',
        'Workload feeds, one per configured namespace, that are starting, on watch, on list or down.',
        tags=('kueue_feed_mode',),
    ),
    Metric('feed.lag.seconds', 'gauge', 'second', 'How long ago the furthest behind of the feeds was known current.'),
    Metric('feed.relists', 'count', 'request', 'Complete lists of Workloads after the first.'),
    Metric('feed.malformed', 'count', 'item', 'Workload records that could not be understood.'),
    Metric('feed.events.backlog', 'gauge', 'event', 'Events that wait for a later run because of max_events_per_run.'),
    Metric('feed.events.dropped', 'count', 'event', 'Events dropped because the backlog was full.'),
    *OPERATOR,
)
