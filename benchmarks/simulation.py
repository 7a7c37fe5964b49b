"""Seeded ClusterQueues in which jobs arrive, are admitted by Kueue's rules, run and finish.

It shares no code with the admission model or the forecast, so that it can be held against them.
"""

import heapq
import itertools
import math
import random
from bisect import insort
from typing import NamedTuple

from datadog_checks.kueue.model.amounts import summed
from datadog_checks.kueue.model.causes import Cause, Wait
from datadog_checks.kueue.model.pod_sets import PodSet
from datadog_checks.kueue.model.queues import (
    ClusterQueue,
    LocalQueue,
    Preemption,
    PreemptionPolicy,
    Queues,
    Quota,
    ResourceFlavor,
    ResourceGroup,
)
from datadog_checks.kueue.model.workload import Finish, Outcome, Workload

GPU, FLAVOR, LOCAL_QUEUE = 'nvidia.com/gpu', 'default', 'main'
START = 1_700_000_000


class Shape(NamedTuple):
    """A kind of queue, and of the jobs that it gets."""

    gpus: int = 32  # of each ClusterQueue
    sizes: tuple[int, ...] = (1,)  # drawn evenly
    load: float = 0.97  # work offered, as a share of all quota
    run: float = 1800  # mean seconds
    spread: float = 0.5  # sigma of the log-normal run times
    pareto: float = 0  # If it is set, run times are Pareto with this exponent.
    growth: float = 0  # Run time grows with size to this power.
    burst: int = 1  # mean jobs in a submission
    daily: float = 0  # swing of the arrival rate over a day
    priorities: tuple[int, ...] = (0,)  # drawn evenly
    preemption: bool = False  # of lower priorities in the same ClusterQueue
    strict: bool = False
    pinned: int = 0  # GPUs held by jobs that never end
    teams: tuple[int, ...] = (1,)  # each ClusterQueue's share of the submissions; several form a cohort
    borrowing_limit: int | None = None
    reclaim: bool = False  # A job that fits its queue's own quota preempts borrowers.


class Arrival(NamedTuple):
    """A job as it is submitted, with the run time that nobody knows yet."""

    at: int
    team: str
    gpus: int
    priority: int
    seconds: float


def _teams(shape):
    return [f'team-{number}' for number in range(len(shape.teams))]


def _arrivals(shape, rng, jobs):
    teams = _teams(shape)
    for _ in range(shape.pinned):
        yield Arrival(START - 30 * 86400, teams[0], 1, max(shape.priorities), math.inf)
    work = shape.run * sum(size ** (1 + shape.growth) for size in shape.sizes) / len(shape.sizes)
    peak_rate = shape.load * (shape.gpus * len(teams) - shape.pinned) / work / shape.burst * (1 + shape.daily)
    now = START
    while jobs > 0:
        now += rng.expovariate(peak_rate)
        if rng.random() * (1 + shape.daily) > 1 + shape.daily * math.sin(now / 86400 * math.tau):
            continue
        [team] = rng.choices(teams, shape.teams)
        for _ in range(rng.randint(1, 2 * shape.burst - 1)):
            size = rng.choice(shape.sizes)
            if shape.pareto:
                factor = rng.paretovariate(shape.pareto) * (shape.pareto - 1) / shape.pareto
            else:
                factor = rng.lognormvariate(-(shape.spread**2) / 2, shape.spread)
            jobs -= 1
            seconds = math.ceil(shape.run * size**shape.growth * factor)
            yield Arrival(int(now), team, size, rng.choice(shape.priorities), seconds)


def _amounts(gpus, flavor=None):
    return summed([('cpu', flavor, gpus * 4000), ('memory', flavor, gpus * 1000 << 34), (GPU, flavor, gpus * 1000)])


def _queues(shape):
    limit = None if shape.borrowing_limit is None else shape.borrowing_limit * 1000
    # The GPUs run out first.
    quotas = {(resource, FLAVOR): Quota(100 * milli) for resource, _, milli in _amounts(shape.gpus)}
    quotas[GPU, FLAVOR] = Quota(shape.gpus * 1000, limit)
    preemption = Preemption(
        PreemptionPolicy.LOWER_PRIORITY if shape.preemption else PreemptionPolicy.NEVER,
        PreemptionPolicy.ANY if shape.reclaim else PreemptionPolicy.NEVER,
    )
    groups = (ResourceGroup(('cpu', 'memory', GPU), (FLAVOR,)),)
    cohort = 'cohort' if len(shape.teams) > 1 else None
    return Queues(
        cluster_queues={
            team: ClusterQueue(team, cohort, groups, quotas, strict_fifo=shape.strict, preemption=preemption)
            for team in _teams(shape)
        },
        local_queues={(team, LOCAL_QUEUE): LocalQueue(team, LOCAL_QUEUE, team) for team in _teams(shape)},
        flavors={FLAVOR: ResourceFlavor(FLAVOR)},
    )


class Simulation:
    """One run of a shape. A team's name is that of its namespace and of its ClusterQueue."""

    def __init__(self, shape, seed, jobs):
        self.shape, self.queues = shape, _queues(shape)
        self.waiting, self.holding = {}, {}
        self._used = dict.fromkeys(_teams(shape), 0)
        self._lines = {team: [] for team in self._used}
        self._arrivals, self._events, self._changes = {}, [], []
        self._tiebreak = itertools.count()
        for number, arrival in enumerate(_arrivals(shape, random.Random(seed), jobs)):
            uid, pod_sets = f'{number:07}', (PodSet(requests=_amounts(arrival.gpus)),)
            self._arrivals[uid] = arrival
            job = Workload(
                uid, arrival.team, uid, LOCAL_QUEUE, arrival.at, priority=arrival.priority, pod_sets=pod_sets
            )
            heapq.heappush(self._events, (arrival.at, next(self._tiebreak), job))
        self.last_arrival = arrival.at

    def steps(self):
        """Yield each moment at which something happens, with its changes as (before, after)."""
        while self._events and (now := self._events[0][0]) < math.inf:
            self._changes = []
            while self._events and self._events[0][0] == now:
                job = heapq.heappop(self._events)[2]
                if job.reserved_at is None:
                    self._enqueue(None, job, now)
                elif self.holding.get(job.uid) is job:  # Otherwise this run was preempted.
                    self._release(job)
                    self._changes.append((job, job._replace(finish=Finish(now, Outcome.SUCCEEDED))))
            while offers := [offer for team in self._lines if (offer := self._offer(team))]:
                self._start(*min(offers, key=self._precedence), now)
            yield now, self._changes

    def _gpus(self, job):
        return self._arrivals[job.uid].gpus

    def _free(self):
        return self.shape.gpus * len(self._used) - sum(self._used.values())

    def _available(self, team):
        if self.shape.borrowing_limit is None:
            return self._free()
        return min(self._free(), self.shape.gpus + self.shape.borrowing_limit - self._used[team])

    def _borrows(self, job):
        return self._used[job.namespace] + self._gpus(job) > self.shape.gpus

    def _precedence(self, offer):
        job, _ = offer
        return self._borrows(job), -job.priority, job.uid

    def _offer(self, team):
        """Return the team's first job that can start, with the jobs that it must preempt."""
        available, refused = self._available(team), set()
        if available <= 0 and not (self.shape.preemption or self.shape.reclaim):
            return None
        for _, uid in self._lines[team][: 1 if self.shape.strict else None]:
            job = self.waiting[uid]
            if self._gpus(job) <= available:
                return job, []
            if self._gpus(job) not in refused and (victims := self._victims(job)):
                return job, victims
            refused.add(self._gpus(job))
        return None

    def _victims(self, job):
        reclaims = self.shape.reclaim and not self._borrows(job)
        if not (reclaims or self.shape.preemption):
            return []
        victims, used, short = [], dict(self._used), self._gpus(job) - self._available(job.namespace)
        for other in sorted(self.holding.values(), key=lambda other: (other.priority, -other.reserved_at)):
            if other.namespace == job.namespace:
                allowed = self.shape.preemption and other.priority < job.priority
            else:
                allowed = reclaims and used[other.namespace] > self.shape.gpus
            if allowed and short > 0:
                victims.append(other)
                used[other.namespace] -= self._gpus(other)
                short -= self._gpus(other)
        return victims if short <= 0 else []

    def _start(self, job, victims, now):
        for victim in victims:
            self._release(victim)
            self._enqueue(victim, victim, now)
        self._lines[job.namespace].remove((-job.priority, job.uid))
        del self.waiting[job.uid]
        self._used[job.namespace] += self._gpus(job)
        started = self.holding[job.uid] = job._replace(
            amounts=_amounts(self._gpus(job), FLAVOR),
            wait=None,
            reserved_at=now,
            admitted_at=now,
            cluster_queue=job.namespace,
        )
        heapq.heappush(self._events, (now + self._arrivals[job.uid].seconds, next(self._tiebreak), started))
        self._changes.append((job, started))

    def _enqueue(self, before, job, now):
        job = self.waiting[job.uid] = job._replace(
            amounts=_amounts(self._gpus(job)),
            wait=Wait(Cause.WAITING_FOR_QUOTA),
            waiting_since=now,
            reserved_at=None,
            admitted_at=None,
            cluster_queue=None,
        )
        insort(self._lines[job.namespace], (-job.priority, job.uid))
        self._changes.append((before, job))

    def _release(self, job):
        del self.holding[job.uid]
        self._used[job.namespace] -= self._gpus(job)
