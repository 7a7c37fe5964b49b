"""The metrics that Kueue publishes about its queues and its scheduler, from v0.11 to v0.20.

The tags are those of the newest release. Below, several tags are written as one string with spaces between them.
"""

from .metric import Metric

_FLAVOR = 'kueue_resource_flavor'
_QUOTA = f'cohort {_FLAVOR} resource'
_EVICTION = 'reason underlying_cause priority_class'
_OPT_IN = "Needs enableClusterQueueResources in Kueue's configuration."


def _metric(name: str, type: str, description: str, tags: str = '', *, unit: str = '', family: str = '') -> Metric:
    """Declares a metric. The type `resource` is a gauge with one name for each kind of resource.

    Unless they are given, the family is the name with underscores, and the unit follows from the type and the name.
    """
    per_resource = type == 'resource'
    unit = unit or ('second' if type == 'histogram' else 'job' if name.endswith(('workloads', '_once')) else '')
    family = family or 'kueue_' + name.replace('.', '_')
    return Metric(name, 'gauge' if per_resource else type, unit, description, per_resource, tuple(tags.split()), family)


def _tagged(tags: str, *metrics: Metric, prefix: str = '') -> tuple[Metric, ...]:
    """Gives a group of metrics the tags that they share, and any common start of their names and families."""
    return tuple(
        metric._replace(
            name=f'{prefix}.{metric.name}' if prefix else metric.name,
            family=metric.family.replace('kueue_', f'kueue_{prefix}_', 1) if prefix else metric.family,
            tags=(*tags.split(), *metric.tags, 'replica_role'),
        )
        for metric in metrics
    )


# Kueue publishes each of these for ClusterQueues and for LocalQueues.
_EITHER_QUEUE = (
    _metric('pending_workloads', 'gauge', 'Workloads waiting for quota, as active or inadmissible.', 'status'),
    _metric('unadmitted_workloads', 'gauge', 'Workloads not yet admitted, by reason.', 'reason underlying_cause'),
    _metric('reserving.active_workloads', 'gauge', 'Unfinished Workloads that hold quota.'),
    _metric('admitted.active_workloads', 'gauge', 'Unfinished Workloads that are admitted.'),
    _metric('finished_workloads', 'gauge', 'Finished Workloads that still exist.'),
    _metric('quota_reserved.workloads', 'counter', 'Quota reservations.', 'priority_class'),
    _metric('admitted.workloads', 'counter', 'Admissions.', 'priority_class'),
    _metric('evicted_workloads', 'counter', 'Evictions, preemptions included.', _EVICTION),
    _metric('finished_workloads', 'counter', 'Workloads that finished, with any outcome.', 'priority_class'),
    *(
        _metric(f'{name}.seconds', 'histogram', f'Time from {span}.', 'priority_class')
        for name, span in {
            'quota_reserved.wait_time': 'creation or requeueing to quota reservation',
            'admission.wait_time': 'creation or requeueing to admission',
            'admission_checks.wait_time': 'quota reservation to admission',
            'ready_wait_time': 'creation or requeueing to ready pods',
            'admitted_until_ready.wait_time': 'admission to ready pods',
            'execution_time': 'first admission to the finish',
        }.items()
    ),
)

CLUSTER_QUEUES = (
    *_tagged(
        'kueue_cluster_queue',
        *_EITHER_QUEUE,
        _metric('evicted_workloads_once', 'counter', 'Workloads evicted for the first time for a reason.', _EVICTION),
        _metric('replaced_workload_slices', 'counter', 'Slices of elastic Workloads that were replaced.'),
        _metric('admission_cycle.preemption_skips', 'gauge', 'Preemptors put off in the last cycle.', unit='job'),
        _metric('preemption_target_recomputations', 'counter', 'Victims chosen again after an overlap.', 'result'),
        _metric('pending_scheduling_hashes', 'gauge', 'Distinct shapes among waiting Workloads.', 'status'),
        _metric(
            'pods_ready_to_evicted_time.seconds',
            'histogram',
            'Time from ready pods to eviction.',
            'reason underlying_cause',
        ),
        _metric('workload.eviction_latency.seconds', 'histogram', 'Time from eviction to release of quota.', 'reason'),
        _metric(
            'pod_scheduling_gate_removal.seconds',
            'histogram',
            "Time from admission to the removal of a pod's scheduling gate, which the name tag gives.",
            'name is_group',
        ),
        *(
            _metric(f'multikueue.{name}', 'counter', text, 'kueue_cluster', unit='job', family=f'multikueue_{name}')
            for name, text in {
                'workloads_dispatched': 'Workloads that MultiKueue created on a worker cluster.',
                'workloads_admitted': 'Admissions on a MultiKueue worker cluster.',
            }.items()
        ),
    ),
    *_tagged(
        'kueue_cluster_queue',
        _metric('status', 'gauge', '1 for the status that the queue has: pending, active or terminating.', 'status'),
        _metric('info', 'gauge', "Always 1; the tags give the queue's cohorts.", 'parent_cohort root_cohort'),
        _metric('nominal_quota', 'resource', f'Quota that the queue owns. {_OPT_IN}', _QUOTA),
        _metric('resource_reservation', 'resource', f'Quota held by Workloads. {_OPT_IN}', _QUOTA),
        _metric('resource_usage', 'resource', f'Quota held by admitted Workloads. {_OPT_IN}', _QUOTA),
        _metric('resource_pending', 'resource', f'Requests of waiting Workloads. {_OPT_IN}', 'resource'),
        _metric('borrowing_limit', 'resource', f'The most that the queue may borrow, where set. {_OPT_IN}', _QUOTA),
        _metric('lending_limit', 'resource', f'The most that the queue lends, where set. {_OPT_IN}', _QUOTA),
        _metric('borrowing_unlimited', 'gauge', '1 where no borrowing limit is set, else absent.', _QUOTA),
        _metric('lending_unlimited', 'gauge', '1 where no lending limit is set, else absent.', _QUOTA),
        _metric('weighted_share', 'gauge', f'Borrowed share divided by the fair-sharing weight. {_OPT_IN}', 'cohort'),
        _metric('weighted_share_infinite', 'gauge', '1 while a queue of weight 0 borrows, else absent.', 'cohort'),
        prefix='cluster_queue',
    ),
)

LOCAL_QUEUES = _tagged(
    'kueue_local_queue kube_namespace namespace',
    *(
        metric._replace(tags=('kueue_cluster_queue', *metric.tags)) if 'unadmitted' in metric.name else metric
        for metric in _EITHER_QUEUE
    ),
    _metric('status', 'gauge', "1 for the state of the queue's Active condition: True, False or Unknown.", 'active'),
    _metric('resource_reservation', 'resource', 'Quota held by Workloads.', f'{_FLAVOR} resource'),
    _metric('resource_usage', 'resource', 'Quota held by admitted Workloads.', f'{_FLAVOR} resource'),
    _metric('admission_fair_sharing.usage', 'gauge', 'Decayed use divided by the weight.', 'kueue_cluster_queue'),
    prefix='local_queue',
)

COHORTS = _tagged(
    'cohort',
    _metric('cohort.info', 'gauge', "Always 1; the tags give the cohort's ancestors.", 'parent_cohort root_cohort'),
    _metric('cohort.weighted_share', 'gauge', 'Borrowed share divided by the fair-sharing weight.'),
    _metric('cohort.weighted_share_infinite', 'gauge', '1 while a cohort of weight 0 borrows, else absent.'),
    _metric('cohort_subtree.quota', 'resource', 'Quota owned in and below the cohort.', f'{_FLAVOR} resource'),
    _metric(
        'cohort_subtree.resource_reservations', 'resource', 'Quota held in and below the cohort.', f'{_FLAVOR} resource'
    ),
    _metric('cohort_subtree.admitted.active_workloads', 'gauge', 'Unfinished admitted Workloads below the cohort.'),
    _metric('cohort_subtree.admitted.workloads', 'counter', 'Admissions below the cohort.', 'priority_class'),
)

SCHEDULER = _tagged(
    '',
    _metric('admission.attempts', 'counter', 'Scheduling cycles: success or inadmissible.', 'result', unit='attempt'),
    _metric('admission_attempt.duration.seconds', 'histogram', 'Length of a scheduling cycle.', 'result'),
    _metric(
        'preempted_workloads',
        'counter',
        "Preemptions, by the preemptor's queue. Each is also an eviction.",
        'preempting_cluster_queue reason',
    ),
    _metric(
        'workload.creation_latency.seconds', 'histogram', "Time from a job to its Workload's creation.", 'job_kind'
    ),
)
