"""The states that a job must have passed through between two records, going by the later one's timestamps."""

from collections.abc import Iterator

from ..model.amounts import without_flavors
from ..model.causes import Cause, Wait
from ..model.workload import Workload
from ..state.interruptions import released_at

_UNJUDGED = Wait(Cause.NOT_EVALUATED)
_CHECKING = Wait(Cause.ADMISSION_CHECK)


def passed_states(before: Workload | None, after: Workload) -> Iterator[tuple[int, Workload]]:
    """Yield each state with the time at which it began. A list shows only the last, but time counts for all of them."""
    was = (None, None, None) if before is None else (before.reserved_at, before.started_at, before.ready_at)
    reserved_at, started_at, ready_at = after.reserved_at, after.started_at, after.ready_at
    if before and was == (reserved_at, started_at, ready_at):
        return
    newly_reserved = reserved_at is not None and reserved_at != was[0]
    if before is None or (was[0] is not None and newly_reserved):
        if after.wait or reserved_at is not None:
            queued = after._replace(
                amounts=without_flavors(after.amounts), wait=_UNJUDGED, reserved_at=None, finish=None
            )
            yield released_at(before, after) if before else after.waiting_since or after.created_at, queued
    elif was[0] is not None and after.wait and reserved_at is None:
        yield after.waiting_since or 0, after._replace(wait=_UNJUDGED)
    if reserved_at is not None and newly_reserved and started_at != reserved_at:
        nominated = (after.worker.cluster,) if after.worker else after.nominated_clusters
        checking = after._replace(wait=_CHECKING, admitted_at=None, finish=None)
        yield reserved_at, checking._replace(worker=None, nominated_clusters=nominated)
    if started_at is None:
        return
    if started_at != was[1]:
        unready_at = started_at if ready_at is not None else after.unready_at
        yield started_at, after._replace(ready_at=None, unready_at=unready_at, finish=None)
    if ready_at is not None and (started_at, ready_at) != was[1:]:
        yield ready_at, after._replace(finish=None)
