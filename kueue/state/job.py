"""What is remembered about a job beyond its latest record, because Kueue overwrites or never keeps it."""

from collections.abc import Iterable
from typing import NamedTuple

from ..model.amounts import MILLI, Amounts
from ..model.causes import Cause
from ..model.workload import Workload


class Use(NamedTuple):
    """Resource-seconds of one resource, in whole units. In thousandths, bytes times seconds would overflow 64 bits."""

    resource: str
    flavor: str | None
    seconds: float


Uses = tuple[Use, ...]


def use_of(amounts: Amounts, seconds: float) -> Uses:
    """What holding these amounts for this long comes to."""
    if seconds <= 0:
        return ()
    return tuple(Use(resource, flavor, milli * seconds / MILLI) for resource, flavor, milli in amounts)


def added(*parts: Iterable[Use]) -> Uses:
    """Add up the parts, by resource and flavor."""
    totals: dict[tuple[str, str | None], float] = {}
    for part in parts:
        for resource, flavor, seconds in part:
            totals[resource, flavor] = totals.get((resource, flavor), 0) + seconds
    return tuple(Use(*key, seconds) for key, seconds in totals.items())


class RunTotals(NamedTuple):
    """The sum of a job's runs that have ended. A run lasts from an admission until its eviction or the job's end."""

    runs: int = 0
    seconds: int = 0
    used: Uses = ()
    interrupted: Uses = ()  # the part of `used` whose runs ended in an eviction

    def plus(self, seconds: int, used: Uses, interrupted: bool) -> 'RunTotals':
        """These totals with one more run."""
        lost = added(self.interrupted, used) if interrupted else self.interrupted
        return RunTotals(self.runs + 1, self.seconds + seconds, added(self.used, used), lost)


NO_RUNS = RunTotals()


class Resize(NamedTuple):
    """The last time that a running job's amounts changed, and what the run had used until then."""

    at: int
    used: Uses


class Job(NamedTuple):
    """An unfinished Workload with its past. A new field needs a default, for the checkpoint."""

    workload: Workload
    last_cluster_queue: str | None = None  # that of its last admission
    transitions: int = 0  # how many have been derived, which is the index of the next
    announced_cause: Cause | None = None
    announced_running: bool = False  # since its last admission
    announced_finish: bool = False  # Kueue marked it Finished, and then erased that.
    superseded: bool = False  # A larger elastic slice has taken over its quota.
    earlier: RunTotals = NO_RUNS
    resize: Resize | None = None
    paused_seconds: int = 0  # of the pauses that have ended. See `is_paused`.
    paused_since: int | None = None
    run_started_at: int | None = None  # of the current run, if the record's own time for that is misleading

    def run_seconds(self, until: int) -> int:
        """How long the current run has lasted at this time."""
        return max(until - (self.run_started_at or self.workload.started_at or until), 0)

    def run_use(self, seconds: int) -> Uses:
        """What the current run has used in its first `seconds`. Pods that were handed back count while they ran."""
        if self.resize is None:
            return use_of(self.workload.amounts, seconds)
        return added(self.resize.used, use_of(self.workload.amounts, seconds - self.run_seconds(self.resize.at)))

    def seconds_paused(self, until: int) -> int:
        """The length of all its pauses at this time."""
        return self.paused_seconds + max(until - (self.paused_since or until), 0)


class FinishedJob(NamedTuple):
    """The little that is kept of a finished Workload while it exists, in case Kueue erases its Finished condition."""

    transitions: int = 0
    was_reserved: bool = True


def first_sight(workload: Workload) -> Job:
    """Begin to follow a job whose history is not to be announced. Its earlier runs are taken from Kueue's sums."""
    earlier = NO_RUNS
    if workload.past_run_seconds:
        used = use_of(workload.initial_amounts, workload.past_run_seconds)
        runs = sum(count for _, count in workload.eviction_counts)
        earlier = RunTotals(max(runs - is_stopping(workload), 1), workload.past_run_seconds, used, used)
    if is_stopping(workload):
        seconds = max((workload.evicted_at or 0) - (workload.started_at or 0), 0)
        earlier = earlier.plus(seconds, use_of(workload.initial_amounts, seconds), interrupted=True)
    return Job(
        workload,
        workload.cluster_queue,
        announced_running=workload.admitted_at is not None and (workload.ready_at is not None or workload.recovering),
        earlier=earlier,
        resize=unseen_resize(workload, workload.written_at),
        paused_since=workload.status_written_at if is_paused(workload) else None,
    )


def unseen_resize(workload: Workload, written_at: int | None) -> Resize | None:
    """Kueue does not date the handing back of pods, so one that was not seen is put at the record's own write."""
    if workload.amounts_before_reclaim is None or workload.started_at is None or written_at is None:
        return None
    return Resize(written_at, use_of(workload.amounts_before_reclaim, written_at - workload.started_at))


def is_in_a_run(workload: Workload) -> bool:
    """Whether it has started and has not been evicted since."""
    return workload.started_at is not None and workload.evicted_at is None


def is_stopping(workload: Workload) -> bool:
    """Whether an eviction has ended its run, although it is still admitted while its pods stop."""
    return workload.started_at is not None and workload.evicted_at is not None


def is_paused(workload: Workload) -> bool:
    """Whether it neither waits nor holds quota, because it is deactivated or scaled to zero."""
    return not (workload.wait or workload.reserved_at or workload.finish)


def is_same_run(before: Workload, after: Workload) -> bool:
    """Whether the later record still shows the run that the earlier one was in."""
    if after.started_at is None or not is_in_a_run(before):
        return False
    # A MultiKueue manager may admit a job some time after a worker has taken it.
    return before.started_at == after.started_at or (not before.admitted_at and before.reserved_at == after.reserved_at)
