"""Who holds and who waits, and for how long. Its cost follows the number of changes, and not of Workloads."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ..catalog.derived import HELD_RESOURCES, HELD_TIME, WAITING, WAITING_RESOURCES, WAITING_TIME
from ..model.amounts import MILLI, Amounts
from ..model.causes import Cause
from ..model.queues import Queues
from ..model.workload import Phase, Workload
from ..state.store import Change
from ..text import tag
from .borrowing import BorrowingMeter
from .oldest_waits import OldestWaits
from .passed_states import passed_states
from .series import Rows, Series
from .totals import RunningTotals

# A change that is dated longer than this before the last settlement is taken to be misdated.
MOST_BACKDATED_SECONDS = 120

Tags = tuple[str, ...]


class Need(NamedTuple):
    """Why a job waits and what for, as far as the check can tell."""

    cause: Cause
    amounts: Amounts


class _Entry(NamedTuple):
    """How one job is counted. Keeping this means that exactly what was added is later taken away."""

    namespace: str
    local_queue: str | None
    tags: Tags
    is_copy: bool  # A MultiKueue job's time is counted on the manager, and not again on the worker.
    cause: Cause | None
    phase: Phase | None
    cluster_queue: str | None
    amounts: Amounts

    @property
    def group(self) -> tuple[str, str | None, Tags]:
        """The jobs with which it shares a series of the oldest wait."""
        return self[:3]


_shared_entry = lru_cache(maxsize=4096)(_Entry)  # Jobs that count alike then share their memory.


class _Total(NamedTuple):
    """What one running total adds up. Without a resource it counts jobs."""

    namespace: str
    local_queue: str | None
    tags: Tags
    is_copy: bool
    state: Cause | Phase
    cluster_queue: str | None
    resource: str | None
    flavor: str | None


_Key = tuple[str, str | None, Tags, bool, Cause | Phase, str | None, str | None, str | None]  # a _Total's fields


class Settlement(NamedTuple):
    """The gauges as they stand, and the counts since the last settlement."""

    gauges: Rows
    counts: list[Rows]


class UsageMeter:
    """Meters the jobs of one store. It counts no time before `start`, and has counted all up to `accounted_until`.

    Each run of the check applies its changes and then calls `settle`, which is what "settlement" means in this package.
    `tags_of` gives a job's own tags. `need_of` says why a job waits, which may change without any write to it.
    """

    def __init__(
        self,
        start: float,
        tags_of: Callable[[Workload], Tags],
        need_of: Callable[[Workload], Need | None],
        sees_all_workloads: bool = True,
    ) -> None:
        self._start = self.accounted_until = start
        self._tags_of, self._need_of = tags_of, need_of
        self._entries: dict[str, _Entry] = {}
        self._totals: RunningTotals[_Key] = RunningTotals(_series)
        self._borrowing = BorrowingMeter(sees_all_workloads)
        self.oldest_waits = OldestWaits()

    def enter(self, workloads: Iterable[Workload]) -> None:
        """Count jobs as they are now, from the last settlement on. Jobs that count alike are added up first."""
        differences: Counter[_Entry] = Counter()
        for workload in workloads:
            old, new = self._exchange(workload.uid, workload, self.accounted_until)
            for entry, sign in ((old, -1), (new, 1)):
                if entry:
                    differences[entry] += sign
        for entry, jobs in differences.items():
            if jobs:
                self._count(entry, jobs, self.accounted_until)

    def apply(self, change: Change) -> None:
        """Count a change. The steps before it that the job's timestamps still show count from their own times."""
        before, after, at, has_past = change
        if not (workload := after or before):
            return
        # Nothing in this change can have happened before the last step that the earlier record shows.
        last_flip = min(before.status_written_at or 0, at) if before else 0
        earliest = max(self._start, self.accounted_until - MOST_BACKDATED_SECONDS, last_flip)
        for time, state in passed_states(before, after, earliest) if after and has_past else ():
            earliest = max(earliest, min(time, at))
            self._move(workload.uid, state, earliest)
        self._move(workload.uid, after if after and not after.finish else None, max(earliest, at))

    def settle(self, until: float, queues: Queues) -> Settlement:
        """Count the time up to `until`."""
        since, self.accounted_until = self.accounted_until, max(until, self.accounted_until)
        gauges, time = self._totals.settle(self.accounted_until - since)
        return Settlement(gauges, [time, self._borrowing.settle(since, self.accounted_until, queues)])

    def tags_in_use(self) -> set[str]:
        return {each for tags in {entry.tags for entry in self._entries.values()} for each in tags}

    def audit(self, workloads: Iterable[Workload]) -> bool:
        """Hold the totals against all the jobs of the store, and mend them. Returns whether they had drifted."""
        jobs = {workload.uid: workload for workload in workloads}
        strays = [uid for uid in self._entries if uid not in jobs]
        strays += [uid for uid, job in jobs.items() if not _agree(self._entries.get(uid), self._entry(job))]
        for uid in strays:
            self._move(uid, jobs.get(uid), self.accounted_until)
        errors: Counter[_Key] = Counter()
        for entry, alike in Counter(self._entries.values()).items():
            errors.update({key: alike * milli for key, milli in _shares(entry)})
        errors.subtract(self._totals.amounts())
        for key, error in errors.items():
            if error:
                self._totals.add(key, error, 0)
        return bool(strays) or any(errors.values())

    def _entry(self, workload: Workload) -> _Entry:
        need, phase = self._need_of(workload) if workload.wait else None, workload.phase
        return _shared_entry(
            workload.namespace,
            workload.local_queue,
            self._tags_of(workload),
            workload.origin is not None,
            need.cause if need else None,
            phase,
            workload.cluster_queue,
            need.amounts if need and phase is None else workload.amounts,
        )

    def _move(self, uid: str, workload: Workload | None, at: float) -> None:
        old, new = self._exchange(uid, workload, at)
        if old and old != new:
            self._count(old, -1, at)
        if new and old != new:
            self._count(new, 1, at)

    def _exchange(self, uid: str, workload: Workload | None, at: float) -> tuple[_Entry | None, _Entry | None]:
        """Replace a job's entry, and return the old one and the new one for the caller to count."""
        new = self._entry(workload) if workload else None
        if old := self._entries.pop(uid, None):
            self.oldest_waits.remove(uid, old.group, at)
        if new and workload:
            self._entries[uid] = new
            self.oldest_waits.add(uid, new.group, workload.state_since if new.cause else None)
        return old, new

    def _count(self, entry: _Entry, jobs: int, at: float) -> None:
        add, seconds_after = self._totals.add, at - self.accounted_until
        for key, milli in _shares(entry):
            add(key, jobs * milli, seconds_after)
        if entry.phase and entry.cluster_queue and not entry.is_copy:
            self._borrowing.add(entry.cluster_queue, entry.amounts, jobs, at)


def _shares(entry: _Entry) -> Iterator[tuple[_Key, int]]:
    """What a job adds to each total. The keys are plain tuples, since this runs for every change."""
    namespace, local_queue, tags, is_copy, cause, phase, cluster_queue, amounts = entry
    if cause:
        yield (namespace, local_queue, tags, is_copy, cause, None, None, None), MILLI
        for resource, flavor, milli in amounts:
            yield (namespace, local_queue, tags, is_copy, cause, None, resource, flavor), milli
    if phase:
        for resource, flavor, milli in amounts:
            yield (namespace, local_queue, tags, is_copy, phase, cluster_queue, resource, flavor), milli


def _agree(counted: _Entry | None, wanted: _Entry) -> bool:
    """Whether a job is counted as it should be. A wait's cause and amounts may lag until its queue is next reviewed."""
    if counted and counted.cause and wanted.cause and not wanted.phase:
        counted = counted._replace(cause=wanted.cause, amounts=wanted.amounts)
    return counted == wanted


def _series(key: _Key) -> tuple[Series, Series | None]:
    """The gauge of a total, and the count of its time if it has one."""
    total = _Total(*key)
    where = total.namespace, total.local_queue, total.cluster_queue, _with_state(total.tags, total.state)
    if total.resource is None:
        return Series(WAITING, *where), None
    gauge, count = (HELD_RESOURCES, HELD_TIME) if isinstance(total.state, Phase) else (WAITING_RESOURCES, WAITING_TIME)
    what = total.resource, total.flavor
    return Series(gauge, *where, *what), None if total.is_copy else Series(count, *where, *what)


@lru_cache(maxsize=4096)  # Series with equal tags then share their memory.
def _with_state(tags: Tags, state: Cause | Phase) -> Tags:
    return tag('kueue_phase' if isinstance(state, Phase) else 'kueue_wait_cause', state), *tags
