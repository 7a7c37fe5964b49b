"""The cause that Kueue has stated for a wait, corrected where its message is known to tell only a part."""

from .causes import Cause
from .queues import ClusterQueue
from .workload import Workload


def stated_cause(workload: Workload, queue: ClusterQueue | None) -> Cause | None:
    """Return the cause that a `pending` event announces, or None if the Workload is not waiting.

    Kueue resumes its search after the last flavor that it tried, so a message that rules some flavors out may leave
    out one that is only busy. The ClusterQueue shows whether it does. Where that cannot be read, the flavors that were
    busy earlier in this wait do.
    """
    wait = workload.wait
    if wait is None or not wait.ruled_out or wait.cause not in (Cause.EXCEEDS_MAX_QUOTA, Cause.NO_MATCHING_FLAVOR):
        return wait.cause if wait else None
    if queue is None:
        another_may_fit = bool(workload.busy_flavors) and wait.ruled_out.isdisjoint(workload.busy_flavors)
    else:
        another_may_fit = any(
            not wait.ruled_out.isdisjoint(group.flavors) and not wait.ruled_out.issuperset(group.flavors)
            for group in queue.resource_groups
        )
    return Cause.WAITING_FOR_QUOTA if another_may_fit else wait.cause
