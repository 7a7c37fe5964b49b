"""When a waiting job will start: the quota that must be released first, over how fast the queue releases it.

docs/estimates.md has the method, and benchmarks/backtest.py the evidence for its constants.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from math import inf
from typing import NamedTuple

from .history import History, Run
from .pools import Sizes, flavors_of, pools, unused
from .position import NEVER_FITS, Positions, line
from .queues import ClusterQueue
from .record import Amounts, Workload
from .turnover import FEWEST, NoTurnoverError, Turnover, size_class

QUIET = 7 * 86400  # seconds without a finished run, after which a queue's history is dropped
_SWEEP_INTERVAL = 3600
_REFUSED = ('waiting_for_quota', 'topology')
_STARVED = 0.9  # when higher priorities take this share of the releases, the rest is noise


class Estimate(NamedTuple):
    """Seconds from now."""

    low: float
    high: float
    samples: int  # the finished runs that it rests on


class Forecast:
    def __init__(self) -> None:
        self._histories: dict[str, History] = {}
        self._swept = 0.0

    def seed(self, workload: Workload, cluster_queue: str) -> None:
        """For each Workload of a first list. Running ones count through `holding`, so nothing of them is kept."""
        if workload.finished:
            self._ended(workload, workload.finished, cluster_queue)

    def observe(self, before: Workload | None, after: Workload | None, cluster_queue: str, when: float) -> None:
        """For each later change. A deletion or deactivation ends a run too, but an evicted job comes back."""
        if not (before and before.finished):
            if after and after.finished:
                self._ended(after, after.finished, cluster_queue)
            elif before and before.reserved and not (after and (after.reserved or after.cause)):
                self._ended(before, int(when), cluster_queue)
        if when - self._swept > _SWEEP_INTERVAL:
            self._swept = when
            self._histories = {name: kept for name, kept in self._histories.items() if when - kept.latest < QUIET}

    def _ended(self, job: Workload, end: int, cluster_queue: str) -> None:
        # v0.15.0 to v0.15.2 clear the reservation at the finish, and add the run to the past ones.
        length = max(end - job.reserved, 1) if job.reserved else job.past_run
        if length and cluster_queue and not job.parent and job.finish_reason != 'WorkloadSliceReplaced':
            self.add(cluster_queue, end, length, job.priority or 0, job.amounts)

    def merge(self, other: 'Forecast') -> None:
        for cluster_queue, history in other._histories.items():
            if self._histories.setdefault(cluster_queue, history) is not history:
                for end, start, kind in history.runs:
                    self.add(cluster_queue, end, end - start, *kind)

    def export(self) -> dict[str, list[Run]]:
        return {cluster_queue: history.runs for cluster_queue, history in self._histories.items()}

    def add(self, cluster_queue: str, end: int, length: int, priority: int, amounts: Amounts) -> None:
        history = self._histories.get(cluster_queue) or self._histories.setdefault(cluster_queue, History())
        history.add(end, length, priority, amounts)

    def runs(self, cluster_queue: str) -> int:
        """How many finished runs are remembered."""
        return len(self._histories[cluster_queue].runs) if cluster_queue in self._histories else 0

    def estimates(
        self,
        cluster_queue: str,
        waiting: Collection[Workload],
        holding: Collection[Workload],
        queue: ClusterQueue | None,
        now: float,
        positions: Positions | None = None,
    ) -> dict[str, Estimate]:
        """By UID. A job that cannot fit, or on whose start the history says nothing, has none."""
        found = self._each(cluster_queue, waiting, holding, queue, now, positions, only_last=False)
        return {job.uid: estimate for job, estimate in found if estimate}

    def last(
        self,
        cluster_queue: str,
        waiting: Collection[Workload],
        holding: Collection[Workload],
        queue: ClusterQueue | None,
        now: float,
    ) -> Estimate | None:
        """Of the last job that can fit. None if any such job has no estimate, since that one may be the last."""
        latest = None
        for _, estimate in self._each(cluster_queue, waiting, holding, queue, now, None, only_last=True):
            if not estimate:
                return None
            if not latest or estimate.low + estimate.high > latest.low + latest.high:
                latest = estimate
        return latest

    def _each(
        self,
        cluster_queue: str,
        waiting: Collection[Workload],
        holding: Collection[Workload],
        queue: ClusterQueue | None,
        now: float,
        positions: Positions | None,
        only_last: bool,
    ) -> Iterator[tuple[Workload, Estimate | None]]:
        """The jobs that wait for quota to be released and can fit."""
        history = self._histories.get(cluster_queue)
        if not history or len(history.runs) < FEWEST or now - history.latest > QUIET or (queue and queue.inactive):
            return
        jobs, strict = line(waiting, positions), bool(queue and queue.strict_fifo)
        if strict:
            stuck = next((index for index, job in enumerate(jobs) if job.cause in NEVER_FITS), len(jobs))
            yield from ((job, None) for job in jobs[stuck:] if job.cause not in NEVER_FITS)
            del jobs[stuck:]
        jobs = [job for job in jobs if job.cause not in NEVER_FITS]
        wanted = pools(jobs, holding, queue)
        distinct = set(wanted)
        for pool in distinct:
            sizes = Sizes(pool)
            flavors = flavors_of(pool, holding) if len(distinct) > 1 else set()
            rivals = [
                (job, size, mine)
                for job, own in zip(jobs, wanted, strict=True)
                if (size := sizes[job.amounts]) and ((mine := own == pool) or not flavors <= own.ruled_out)
            ]
            running = [(now - job.reserved, size) for job in holding if (size := sizes[job.amounts])]
            try:
                turnover = Turnover(history, sizes, running, now)
            except NoTurnoverError:
                yield from ((job, None) for job, _, asked in rivals if asked)
            else:
                yield from _along(rivals, turnover, unused(queue, *pool), strict, only_last)


def _along(
    rivals: list[tuple[Workload, int, bool]], turnover: Turnover, free: int, strict: bool, only_last: bool
) -> Iterator[tuple[Workload, Estimate | None]]:
    """Goes down the line of one pool. Each rival comes with its size, and whether it waits for this pool."""
    if free >= next((size for job, size, own in rivals if own and job.cause in _REFUSED), inf):
        free = 0  # on paper only: it is lent out, split between flavors, or on the wrong nodes
    ahead, in_class, places, last_in_class = 0, defaultdict[int, int](int), [], {}
    for job, size, own in rivals:
        ahead += size
        class_ = size_class(size)
        in_class[class_] += size
        if own and ahead > free and job.cause != 'waiting_for_preemption':
            places.append(place := (job, size, ahead, in_class[class_]))
            last_in_class[class_] = place
    skipping = turnover.mixed_sizes and not strict
    room: defaultdict[int, int] = defaultdict(int)
    for _, size in turnover.running if skipping else ():
        room[size_class(size)] += size
    relative = {class_: turnover.relative_run_time(class_) for class_ in in_class if skipping}
    overtaking = turnover.overtaking if only_last else cache(turnover.overtaking)

    for job, size, ahead, ahead_in_class in last_in_class.values() if only_last else places:
        share = overtaking(job.priority or 0)
        if share > _STARVED or size > turnover.capacity + free:
            yield job, None
            continue
        amount, doubt = max(ahead - free, min(size, turnover.lump) / 2) / (1 - share), 0.0
        if skipping:
            # BestEffortFIFO gives each gap to the first job that fits it. The truth lies between strict order, each
            # size keeping the room that it has now, and smaller jobs always going first.
            class_ = size_class(size)
            own_work = ahead_in_class * relative[class_]
            own_room = own_work * turnover.capacity / (room[class_] + size / 2)
            smaller = sum([amount * relative[other] for other, amount in in_class.items() if other < class_])
            small_first = (own_work + smaller) / max(1 - overtaking(job.priority or 0, class_), 0.2)
            amount = amount**0.2 * (own_room * small_first) ** 0.4
            doubt = 0.06 + 0.16 * size / ahead_in_class
        yield job, Estimate(*turnover.seconds_to_release(amount, share, doubt), turnover.samples)
