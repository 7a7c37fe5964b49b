"""The rough end of a play, for when its share of the work on the admission model is spent or the model lacks an input.

From then on each ClusterQueue is taken to keep what it holds, and to hand it on from job to job. In a cohort, what
it holds moves some way towards its fair part. No rule of quota or topology is applied, so this costs a small part of a
play on the model.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import tee
from math import inf
from typing import NamedTuple

from ...model.amounts import Amounts
from ...model.queues import QuotaKey
from .draw import Draw
from .jobs import ForecastJob, QueueJobs, Turn

_NO_NEWCOMER = inf, (0, 0, False)


class PlayProgress(NamedTuple):
    """How far one play has got in one ClusterQueue. Times are seconds from now."""

    at: float
    running: list[tuple[float, int]]  # the end and the index of each job that holds quota
    turns: Sequence[Turn]  # the jobs that wait, by rank


class Entitlement(NamedTuple):
    """What a ClusterQueue may have of one resource in one flavor.

    `available` is what a job could get now. `fair` is the part of its cohort's quota that matches its part of the
    cohort's backlog, and is None for a queue in no cohort.
    """

    available: int
    nominal: int
    fair: int | None


class _Bottleneck(NamedTuple):
    """The resource that some of the jobs wait for, in the flavors that they can use."""

    sizes: list[int]  # what each job takes of it, by index
    awaited_by: set[int]
    held: int
    free: int
    nominal: int
    fair: int | None


class Turnover:
    """Hands one ClusterQueue's quota on from the jobs that end to those that wait."""

    def __init__(self, queue: QueueJobs, quotas: Mapping[QuotaKey, Entitlement], strict: bool) -> None:
        """`quotas` is empty if the ClusterQueue could not be read."""
        self._strict, self._knows_quota = strict, bool(quotas)
        self._asking_nothing = [job.index for job in queue.line if not job.amounts]
        self._bottlenecks = _bottlenecks(queue, quotas)

    def finish(self, progress: PlayProgress, draw: Draw, newcomers: Iterator[tuple[float, Turn]]) -> None:
        """Fill in the start of each job that still waits."""
        starts = draw.starts
        for bottleneck, arrivals in zip(self._bottlenecks, tee(newcomers, len(self._bottlenecks)), strict=True):
            self._hand_on(bottleneck, progress, draw, arrivals)
        for index in self._asking_nothing:
            starts[index] = min(starts[index], progress.at)
        if self._strict:
            latest = progress.at
            for _, index, estimated in progress.turns:
                if estimated:
                    starts[index] = latest = max(latest, starts[index])

    def _capacity(self, bottleneck: _Bottleneck, held: int, largest: int, rebalancing: float) -> tuple[int, int]:
        """Return what the queue has at first, and what it has once its cohort has shared the quota out anew."""
        # If the queue has lost more than one job's worth since the play began, other queues have taken it.
        first = later = held + max(min(bottleneck.held + bottleneck.free - held, max(bottleneck.free, largest - 1)), 0)
        if bottleneck.fair is not None:
            later += int(rebalancing * (max(bottleneck.fair, min(first, bottleneck.nominal)) - first))
        # A job that is known to be able to fit gets its room in the end.
        return first, max(later, largest) if self._knows_quota else later

    def _hand_on(
        self, bottleneck: _Bottleneck, progress: PlayProgress, draw: Draw, newcomers: Iterator[tuple[float, Turn]]
    ) -> None:
        seconds, starts = draw.seconds, draw.starts
        sizes, awaited_by, strict, now = bottleneck.sizes, bottleneck.awaited_by, self._strict, progress.at
        awaited = [index for _, index, estimated in progress.turns if estimated and index in awaited_by]
        if not awaited:
            return
        ends = [(end, sizes[index]) for end, index in progress.running if sizes[index]]
        held = sum([size for _, size in ends])
        largest = max(awaited, key=sizes.__getitem__)
        at_first, capacity = self._capacity(bottleneck, held, sizes[largest], draw.rebalancing)
        free = min(at_first, capacity) - held
        if capacity > at_first:
            # Other queues hold the rest, and are expected to give it up within one run.
            ends.append((now + seconds[largest] * draw.replay.phase, capacity - at_first))
        heapify(ends)

        # Only the first job of a line can start. Under BestEffortFIFO, each size has a line of its own.
        lines: defaultdict[int, list[Turn]] = defaultdict(list)
        for turn in progress.turns:
            if 0 < (size := sizes[turn[1]]) <= capacity:
                lines[0 if strict else size].append(turn)
        left = sum([sizes[index] <= capacity for index in awaited])
        arrives_at, newcomer = next(newcomers, _NO_NEWCOMER)
        while left and now < inf:
            first = None
            for line in lines.values() if free > 0 else ():
                if line and sizes[line[0][1]] <= free and (first is None or line[0] < first[0]):
                    first = line
            if first:
                _, index, estimated = heappop(first)
                free -= sizes[index]
                heappush(ends, (now + seconds[index], sizes[index]))
                if estimated and index in awaited_by:
                    starts[index] = now
                    left -= 1
            elif arrives_at < ends[0][0]:
                if 0 < (size := sizes[newcomer[1]]) <= capacity:
                    heappush(lines[0 if strict else size], newcomer)
                now = arrives_at
                arrives_at, newcomer = next(newcomers, _NO_NEWCOMER)
            else:
                now, size = heappop(ends)
                free += size


def _bottlenecks(queue: QueueJobs, quotas: Mapping[QuotaKey, Entitlement]) -> list[_Bottleneck]:
    """Give each waiting job the resource whose backlog is largest in relation to what the queue holds or can get."""
    stride = queue.running_stride
    free = {key: quota.available // stride for key, quota in quotas.items()}
    capacity: Counter[QuotaKey] = Counter(free)
    for amounts, jobs in Counter([job.amounts for job in queue.running]).items():
        for resource, flavor, milli in amounts:
            capacity[resource, flavor or ''] += milli * jobs
    flavors_of: defaultdict[str, set[str]] = defaultdict(set)
    for resource, flavor in capacity:
        flavors_of[resource].add(flavor)

    shapes: defaultdict[tuple[Amounts, frozenset[str]], list[int]] = defaultdict(list)
    backlog: Counter[str] = Counter()
    for job in queue.line:
        shapes[job.amounts, job.ruled_out].append(job.index)
    for (amounts, _), indexes in shapes.items():
        for resource, _, milli in amounts:
            backlog[resource] += milli * len(indexes)

    awaited: defaultdict[tuple[str, frozenset[str]], set[int]] = defaultdict(set)
    for (amounts, ruled_out), indexes in shapes.items():
        choices = []
        for resource, _, _ in amounts:
            flavors = frozenset(flavors_of[resource] - ruled_out)
            total = sum([capacity[resource, flavor] for flavor in flavors])
            # A resource that has no flavor is not under quota, or else nothing of it is held.
            choices.append((bool(flavors), backlog[resource] / (total or 1), resource, flavors))
        if choices:
            awaited[max(choices)[2:]].update(indexes)

    bottlenecks = []
    for (resource, flavors), awaited_by in awaited.items():
        sizes = [_share(job, resource, flavors) for job in queue.all]
        held = sum([sizes[job.index] for job in queue.running])
        spare = sum([free.get((resource, flavor), 0) for flavor in flavors])
        if any(sizes[index] <= spare and queue.all[index].refused for index in awaited_by):
            spare = 0  # It is free on paper only: split between flavors, or on the wrong nodes.
        own = [quotas[resource, flavor] for flavor in flavors if (resource, flavor) in quotas]
        fair = [quota.fair for quota in own if quota.fair is not None]
        nominal = sum([quota.nominal for quota in own]) // stride
        bottlenecks.append(_Bottleneck(sizes, awaited_by, held, spare, nominal, sum(fair) // stride if fair else None))
    return bottlenecks


def _share(job: ForecastJob, resource: str, flavors: frozenset[str]) -> int:
    """Return how much a job holds of a resource in these flavors, or could take of it there."""
    total = 0
    for name, flavor, milli in job.amounts:
        if name == resource and (flavor in flavors if flavor else not flavors or not flavors <= job.ruled_out):
            total += milli
    return total
