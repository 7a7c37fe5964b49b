"""Who holds and who waits, and for how long. Cost follows changes, not Workloads."""

from collections.abc import Iterator
from operator import attrgetter
from sys import intern

from ..text import tag
from .causes import CAUSES
from .record import Workload
from .series import Rows, Series
from .totals import Totals
from .transitions import Transition, released_at

KEEP_EMPTY_SECONDS = 3600
LATEST_NEWS = 120  # a watch stalls for less than this, so a change that looks older is misdated
_STATE_TAGS = {cause: (f'kueue_wait_cause:{cause}',) for cause in CAUSES} | {
    phase: (f'kueue_phase:{phase}',) for phase in ('reserved', 'starting', 'running', 'admitted')
}
_STAMPS = attrgetter('reserved', 'admitted', 'ready')


class Line:
    """The unfinished jobs of one LocalQueue."""

    __slots__ = ('_oldest', 'gauge', 'holding', 'last_used', 'waiting')

    def __init__(self, namespace: str, queue: str) -> None:
        self.gauge = Series('workload.oldest_wait.seconds', namespace, queue)
        self.waiting: dict[str, Workload] = {}
        self.holding: dict[str, Workload] = {}
        self.last_used = 0.0
        self._oldest: int | None = None

    def put(self, uid: str, workload: Workload | None) -> None:
        if self.waiting.pop(uid, None):
            self._oldest = None
        self.holding.pop(uid, None)
        if workload and workload.cause:
            self.waiting[uid], self._oldest = workload, None
        if workload and workload.phase:
            self.holding[uid] = workload

    def longest_wait(self, now: float) -> float:
        if not self.waiting:
            return 0
        if self._oldest is None:
            self._oldest = min(w.waiting_since or w.reserved for w in self.waiting.values())
        return max(now - self._oldest, 0)


class Ledger:
    """Counts from `start`, and has handed out all time up to `horizon`."""

    def __init__(self, start: float, horizon: float) -> None:
        self.start, self.horizon = start, horizon
        self.lines: dict[tuple[str, ...], Line] = {}
        self._totals = Totals(_series)

    def enter(self, workload: Workload) -> None:
        """A job that has been as it is since before the horizon."""
        self._add(workload, 1, 0)
        self.line(workload.namespace, workload.queue).put(workload.uid, workload)

    def move(self, was: Workload | None, now: Workload | None, when: float) -> None:
        """A job changed at `when`. Steps in between that its timestamps still show count from their own times."""
        workload = now or was
        assert workload
        if was and was.queue != workload.queue:
            self.line(was.namespace, was.queue).put(was.uid, None)
        earliest = max(self.start, self.horizon - LATEST_NEWS, was.status_written if was else 0)
        passed = _steps(was, now) if now and not (was and _STAMPS(was) == _STAMPS(now)) else ()
        for time, state in [*passed, (when, now)]:
            earliest = max(earliest, time)
            if was:
                self._add(was, -1, earliest - self.horizon)
            if state and not state.finished:
                self._add(state, 1, earliest - self.horizon)
            was = state
        line = self.line(workload.namespace, workload.queue)
        line.put(workload.uid, now)
        line.last_used = when

    def settle(self, until: float) -> tuple[Rows, Rows]:
        """The gauges, and the resource-seconds since the last call."""
        elapsed, self.horizon = until - self.horizon, until
        return self._totals.settle(elapsed)

    def drop_idle_lines(self, now: float) -> None:
        for key, line in list(self.lines.items()):
            if not (line.waiting or line.holding) and now - max(line.last_used, self.start) > KEEP_EMPTY_SECONDS:
                del self.lines[key]

    def longest_waits(self, now: float) -> Rows:
        rows = Rows()
        for line in self.lines.values():
            rows.add(line.gauge, line.longest_wait(now))
        return rows

    def line(self, *key: str) -> Line:
        """That of a namespace and a LocalQueue."""
        return self.lines.get(key) or self.lines.setdefault(key, Line(*key))

    def _add(self, workload: Workload, sign: int, after_horizon: float) -> None:
        namespace, queue, cause, phase = workload.namespace, workload.queue, workload.cause, workload.phase
        add, billed = self._totals.add, workload.billed
        if cause:
            add(('waiting', namespace, queue, '', cause, '', ''), sign * 1000, False, 0)
        for kind, cluster_queue, state in (('waiting', '', cause), ('held', workload.cluster_queue, phase)):
            for resource, flavor, amount in workload.amounts if state else ():
                key = kind, namespace, queue, cluster_queue, state, resource, flavor
                add(key, sign * amount, billed, after_horizon)


def _series(
    kind: str, namespace: str, queue: str, cluster_queue: str, state: str, resource: str, flavor: str
) -> tuple[Series, Series]:
    where = namespace, queue, cluster_queue, _STATE_TAGS[state], resource, flavor
    if not resource:
        jobs = Series('workload.waiting', *where)
        return jobs, jobs  # never billed, so the second is never sent
    return Series(intern(f'workload.{kind}_resources'), *where), Series(intern(f'workload.{kind}_time'), *where)


def transition_counts(transition: Transition, cluster_queue: str) -> Rows:
    workload, eviction = transition.workload, transition.eviction
    where = workload.namespace, workload.queue, cluster_queue
    tags: tuple[str, ...] = (tag('kueue_transition', transition.kind),)
    if transition.kind == 'finished':
        tags += (tag('kueue_outcome', workload.outcome),)
    rows = Rows()
    rows.add(Series('workload.transitions', *where, tags), 1)
    if eviction and eviction.ran and workload.billed:
        tags = (tag('kueue_eviction_reason', eviction.reason),)
        for resource, flavor, amount in eviction.amounts:
            series = Series('workload.interrupted_time', *where, tags, resource, flavor)
            rows.add(series, amount * eviction.ran / 1000)
    return rows


def _steps(was: Workload | None, now: Workload) -> Iterator[tuple[int, Workload]]:
    """The states that a job must have passed through on its way to `now`, each with its start."""
    reserved = now.reserved and not (was and was.reserved == now.reserved)
    if was is None or (was.reserved and reserved):
        asked = tuple((resource, '', amount) for resource, _, amount in now.amounts)
        waiting = now._replace(amounts=asked, cause='not_evaluated', reserved=0, finished=0)
        if now.cause or now.reserved:
            yield released_at(was, now) if was else now.waiting_since or now.created, waiting
    elif was.reserved and now.cause and not now.reserved:
        yield now.waiting_since, now._replace(cause='not_evaluated')
    if reserved and now.admitted != now.reserved:
        yield now.reserved, now._replace(cause='admission_check', admitted=0, finished=0)
    if now.admitted and not (was and was.admitted == now.admitted):
        yield now.admitted, now._replace(ready=0, finished=0)
    if now.admitted and now.ready and not (was and (was.ready, was.admitted) == (now.ready, now.admitted)):
        yield now.ready, now._replace(finished=0)
