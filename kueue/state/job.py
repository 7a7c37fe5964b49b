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
    if seconds <= 0:
        return ()
    return tuple(Use(resource, flavor, milli * seconds / MILLI) for resource, flavor, milli in amounts)


def added(*parts: Iterable[Use]) -> Uses:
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
    paused_seconds: int = 0  # spent deactivated or scaled to zero, which is neither waiting nor running

    def run_use(self, until: int) -> Uses:
        """What the current run has used until this time. Pods that were handed back count for as long as they ran."""
        if self.resize:
            return added(self.resize.used, use_of(self.workload.amounts, until - self.resize.at))
        return use_of(self.workload.amounts, until - (self.workload.started_at or until))


class FinishedJob(NamedTuple):
    """The little that is kept of a finished Workload while it exists, in case Kueue erases its Finished condition."""

    transitions: int = 0
    was_reserved: bool = True


def first_sight(workload: Workload) -> Job:
    """Begin to follow a job whose history is not to be announced. Its earlier runs are taken from Kueue's sums."""
    earlier = NO_RUNS
    if workload.past_run_seconds:
        used = use_of(workload.amounts, workload.past_run_seconds)
        runs = sum(count for _, count in workload.eviction_counts)
        earlier = RunTotals(max(runs - is_stopping(workload), 1), workload.past_run_seconds, used, used)
    if is_stopping(workload):
        seconds = max((workload.evicted_at or 0) - (workload.started_at or 0), 0)
        earlier = earlier.plus(seconds, use_of(workload.amounts, seconds), interrupted=True)
    was_running = workload.admitted_at is not None and (workload.ready_at is not None or workload.recovering)
    return Job(workload, workload.cluster_queue, announced_running=was_running, earlier=earlier)


def is_stopping(workload: Workload) -> bool:
    """Whether an eviction has ended its run, although it is still admitted while its pods stop."""
    return workload.evicted_at is not None and workload.started_at is not None
