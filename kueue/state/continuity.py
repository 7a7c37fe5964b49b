"""Facts that one record of a Workload cannot show, and that are carried over from the record before it."""

from ..model.causes import Cause
from ..model.workload import Workload

_STILL_SEEKING_A_FLAVOR = frozenset(
    {
        Cause.WAITING_FOR_QUOTA,
        Cause.WAITING_FOR_PREEMPTION,
        Cause.NOT_EVALUATED,
        Cause.EXCEEDS_MAX_QUOTA,
        Cause.NO_MATCHING_FLAVOR,
    }
)


def continued(before: Workload | None, after: Workload) -> Workload:
    """Return `after` with the start of its wait, its busy flavors and its start on a worker as its past shows them."""
    if after.wait and (flavors := _busy_flavors(before, after)):
        after = after._replace(busy_flavors=flavors)
    if before is None:
        return after
    if (since := _waiting_since(before, after)) != after.waiting_since:
        after = after._replace(waiting_since=since)
    if after.worker and after.admitted_at is None and before.reserved_at == after.reserved_at:
        # No condition dates the moment at which a worker took the job.
        since = before.worker.since if before.worker else after.written_at or after.worker.since
        after = after._replace(worker=after.worker._replace(since=since))
    return after


def _busy_flavors(before: Workload | None, after: Workload) -> tuple[str, ...]:
    """The flavors that Kueue last called busy in this wait, unless it has since ruled one of them out."""
    wait = after.wait
    if wait is None or wait.cause not in _STILL_SEEKING_A_FLAVOR:
        return ()
    if wait.shortfalls:
        return tuple([shortfall.flavor for shortfall in wait.shortfalls])
    return before.busy_flavors if before and wait.ruled_out.isdisjoint(before.busy_flavors) else ()


def _waiting_since(before: Workload, after: Workload) -> int | None:
    """One record cannot date a wait that has ended, or one that began with no eviction or no flip of a condition."""
    if after.reserved_at is not None:  # The wait is over, and its start is kept to say how long it took.
        was_queued = before.wait is not None and before.reserved_at is None
        same_wait = before.reserved_at == after.reserved_at or (was_queued and not _evicted_unseen(before, after))
        return before.waiting_since if same_wait else None
    if after.wait is None:
        return after.waiting_since
    if before.reserved_at is not None:  # It has just given its quota back.
        return after.status_written_at if after.evicted_at is None else after.waiting_since
    # Either the wait goes on, or this write has ended a deactivation or a hold.
    not_before = before.waiting_since if before.wait else after.written_at
    return max(after.waiting_since or 0, not_before or 0) or None


def _evicted_unseen(before: Workload, after: Workload) -> bool:
    """Whether an eviction came and went between the two records."""
    if after.eviction_counts != before.eviction_counts:
        return True
    was, now = (workload.eviction and workload.eviction.recovered_at for workload in (before, after))
    return was != now and before.evicted_at is None
