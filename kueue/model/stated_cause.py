"""The cause that Kueue has stated for a wait, corrected where its message is known to tell only a part."""

from .causes import Cause, Wait
from .queues import ClusterQueue
from .workload import Workload


def stated_cause(workload: Workload, queue: ClusterQueue | None) -> Cause | None:
    """Return the cause that a `pending` event announces, or None if the Workload is not waiting."""
    wait = workload.wait
    if wait is None:
        return None
    if wait.cause is Cause.EXCEEDS_TOPOLOGY and wait.reason == 'TopologyPlacementFailed':
        return Cause.TOPOLOGY if _smallest_share(workload) < 1 else wait.cause
    if wait.cause in (Cause.EXCEEDS_MAX_QUOTA, Cause.NO_MATCHING_FLAVOR) and (
        _may_fit_with_fewer_pods(workload, wait) or _leaves_out_a_flavor(workload, wait, queue)
    ):
        return Cause.WAITING_FOR_QUOTA
    return wait.cause


def ruled_out_flavors(workload: Workload) -> frozenset[str]:
    """Return the flavors that, by Kueue's message, no pod of the job can ever use."""
    wait = workload.wait
    if wait is None or len(workload.pod_sets) > 1:  # What rules a flavor out for one pod set need not for another.
        return frozenset()
    return wait.ruled_out - wait.too_small if _may_fit_with_fewer_pods(workload, wait) else wait.ruled_out


def _smallest_share(workload: Workload) -> float:
    """Return the smallest part of its pods with which any pod set may start."""
    shares = [part.min_count / part.count for part in workload.pod_sets if part.min_count and part.count]
    return min(shares, default=1)


def _may_fit_with_fewer_pods(workload: Workload, wait: Wait) -> bool:
    """Kueue tries the smaller sizes of a partially admissible job, but reports only how the full size failed."""
    if wait.cause is not Cause.EXCEEDS_MAX_QUOTA or (share := _smallest_share(workload)) >= 1:
        return False
    return wait.fitting_share is None or share <= wait.fitting_share


def _leaves_out_a_flavor(workload: Workload, wait: Wait, queue: ClusterQueue | None) -> bool:
    """Kueue resumes its search after the last flavor that it tried, so a message may omit one that is only busy.

    The ClusterQueue shows whether it does. Where that cannot be read, the flavors that were busy earlier in this wait
    do.
    """
    if not wait.ruled_out:
        return False
    if queue is None:
        return bool(workload.busy_flavors) and wait.ruled_out.isdisjoint(workload.busy_flavors)
    return any(
        not wait.ruled_out.isdisjoint(group.flavors) and not wait.ruled_out.issuperset(group.flavors)
        for group in queue.resource_groups
    )
