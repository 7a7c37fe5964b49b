"""The order in which a ClusterQueue looks at its waiting jobs."""

from collections.abc import Iterable, Mapping

from ..model.queues import LocalQueue
from ..model.workload import Workload

# Kueue's own account of a queue: the place of each (namespace, name), counted from 0.
Positions = Mapping[tuple[str, str], int]

_SENT_TO_THE_BACK = ('PodsReadyTimeout', 'AdmissionCheck')


def queued_at(workload: Workload) -> int:
    """Return the time by which Kueue orders a job. A preempted job keeps its place, and one that failed does not."""
    eviction = workload.eviction
    if eviction and eviction.at is not None and eviction.reason in _SENT_TO_THE_BACK:
        return eviction.at
    return workload.created_at


def effective_priority(workload: Workload) -> int:
    """Return the priority by which Kueue orders and preempts, which includes any boost."""
    return (workload.priority or 0) + workload.priority_boost


def order_key(workload: Workload) -> tuple[int, int, str]:
    """Sort by priority, then by age. The UID breaks ties, as it does in Kueue."""
    return -effective_priority(workload), queued_at(workload), workload.uid


def in_order(
    workloads: Iterable[Workload],
    positions: Positions | None = None,
    by_usage_of: Mapping[tuple[str, str], LocalQueue] | None = None,
) -> list[Workload]:
    """Return the jobs of one queue, first in line first.

    With admission fair sharing, pass the LocalQueues as `by_usage_of`: the one that has used least then goes first.
    Kueue's own `positions` win. A job that they leave out, being newer or past their limit, keeps its place.
    """
    jobs = sorted(workloads, key=order_key)
    if by_usage_of:
        queues = {job.uid: by_usage_of.get((job.namespace, job.local_queue or '')) for job in jobs}
        jobs.sort(key=lambda job: queue.weighted_use if (queue := queues[job.uid]) else 0)
    if not positions:
        return jobs
    listed = [job for job in jobs if (job.namespace, job.name) in positions]
    as_listed = iter(sorted(listed, key=lambda job: positions[job.namespace, job.name]))
    return [next(as_listed) if (job.namespace, job.name) in positions else job for job in jobs]
