"""The states that a job must have passed through between two records, going by the later one's timestamps."""

from collections.abc import Iterator

from ..model.amounts import without_flavors
from ..model.causes import Cause, Wait
from ..model.workload import Workload
from ..state.interruptions import released_at, seconds_of_ended_runs
from ..state.job import is_paused

_UNJUDGED = Wait(Cause.NOT_EVALUATED)
_CHECKING = Wait(Cause.ADMISSION_CHECK)

States = Iterator[tuple[int, Workload]]  # Each is a made-up record, with the time at which the job became like that.


def passed_states(before: Workload | None, after: Workload, since: float) -> States:
    """Yield the states in their order. A list shows only the last, but time counts for all of them.

    `since` is the earliest time that may still be counted.
    """
    if after.amounts_before_reclaim:  # Pods that were handed back count until the later record's own write.
        same_reservation = before is not None and before.reserved_at == after.reserved_at
        after = after._replace(amounts=before.amounts if before and same_reservation else after.initial_amounts)
    if before is None:
        yield from _from_creation(after, since)
    elif before.reserved_at is None:
        if before.past_run_seconds != after.past_run_seconds:
            yield from _unseen_runs(before, after)
    elif before.reserved_at != after.reserved_at:
        yield from _release(before, after)
    if after.reserved_at is not None:
        yield from _current_attempt(before, after)


def _from_creation(after: Workload, since: float) -> States:
    if after.past_run_seconds and after.created_at >= since:  # An older job's runs may have been counted already.
        yield after.created_at, _queued(after)
        yield from _unseen_runs(None, after)
    elif not is_paused(after):
        yield after.waiting_since or after.created_at, _queued(after)


def _unseen_runs(before: Workload | None, after: Workload) -> States:
    """Kueue keeps the sum of the runs that have ended, but not their times. They count as one, as late as it can be."""
    if seconds := seconds_of_ended_runs(before, after):
        ended_at = released_at(before, after)
        at = ended_at - seconds
        yield at, after._replace(reserved_at=at, admitted_at=at, ready_at=None, unready_at=None, wait=None, finish=None)
        yield ended_at, after if is_paused(after) else _queued(after)


def _release(before: Workload, after: Workload) -> States:
    """The end of the reservation that the earlier record shows, if the later one can date it."""
    if after.wait or after.reserved_at is not None or seconds_of_ended_runs(before, after):
        yield released_at(before, after), after if is_paused(after) else _queued(after)


def _current_attempt(before: Workload | None, after: Workload) -> States:
    """The steps from the reservation to ready pods that the earlier record does not show."""
    reserved_at, started_at, ready_at = after.reserved_at, after.started_at, after.ready_at
    if reserved_at is not None and reserved_at != started_at and not (before and before.reserved_at == reserved_at):
        nominated = (after.worker.cluster,) if after.worker else after.nominated_clusters
        checking = after._replace(wait=_CHECKING, admitted_at=None, finish=None)
        yield reserved_at, checking._replace(worker=None, nominated_clusters=nominated)
    if started_at is None:
        return
    newly_started = before is None or before.started_at != started_at
    if newly_started:
        unready_at = started_at if ready_at is not None else after.unready_at
        yield started_at, after._replace(ready_at=None, unready_at=unready_at, finish=None)
    if ready_at is not None and (newly_started or (before and before.ready_at != ready_at)):
        yield ready_at, after._replace(finish=None)


def _queued(workload: Workload) -> Workload:
    """The job as it was while it waited, for a cause that nobody saw."""
    return workload._replace(amounts=without_flavors(workload.amounts), wait=_UNJUDGED, reserved_at=None, finish=None)
