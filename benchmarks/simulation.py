"""A seeded ClusterQueue: jobs arrive, are admitted by Kueue's ordering rules, run and finish."""

import heapq
import itertools
import math
import random
from bisect import insort
from typing import NamedTuple

from datadog_checks.kueue.workloads.queues import ClusterQueue, Quota
from datadog_checks.kueue.workloads.record import Workload

QUEUE = 'simulated'
GPU = 'nvidia.com/gpu'
START = 1_700_000_000


class Shape(NamedTuple):
    gpus: int = 32
    sizes: tuple[int, ...] = (1,)  # drawn evenly
    load: float = 0.97  # work offered, as a share of the quota
    run: float = 1800  # mean seconds
    spread: float = 0.5  # sigma of the log-normal run times
    pareto: float = 0  # if set, run times are Pareto with this exponent
    growth: float = 0  # run time grows with size to this power
    burst: int = 1  # mean jobs per submission
    daily: float = 0  # swing of the arrival rate over a day
    priorities: tuple[int, ...] = (0,)  # drawn evenly
    preemption: bool = False
    strict: bool = False
    pinned: int = 0  # GPUs held by jobs that never end


def _arrivals(shape, rng, jobs):
    """(time, GPUs, priority, run time) of each job."""
    for _ in range(shape.pinned):
        yield START - 30 * 86400, 1, max(shape.priorities), math.inf
    work = shape.run * sum(size ** (1 + shape.growth) for size in shape.sizes) / len(shape.sizes)
    peak_rate = shape.load * (shape.gpus - shape.pinned) / work / shape.burst * (1 + shape.daily)
    now = START
    while jobs > 0:
        now += rng.expovariate(peak_rate)
        if rng.random() * (1 + shape.daily) > 1 + shape.daily * math.sin(now / 86400 * math.tau):
            continue
        for _ in range(rng.randint(1, 2 * shape.burst - 1)):
            size = rng.choice(shape.sizes)
            if shape.pareto:
                factor = rng.paretovariate(shape.pareto) * (shape.pareto - 1) / shape.pareto
            else:
                factor = rng.lognormvariate(-(shape.spread**2) / 2, shape.spread)
            jobs -= 1
            yield int(now), size, rng.choice(shape.priorities), math.ceil(shape.run * size**shape.growth * factor)


def _amounts(gpus, flavor=''):
    return ('cpu', flavor, gpus * 4000), ('memory', flavor, gpus * 1000 << 34), (GPU, flavor, gpus * 1000)


class Simulation:
    def __init__(self, shape, seed, jobs):
        self.shape, self.free = shape, shape.gpus
        self.waiting, self.holding = {}, {}
        self._order, self._needs, self._changes = [], {}, []
        self._tiebreak = itertools.count()
        self._events = []
        for number, (when, size, priority, run) in enumerate(_arrivals(shape, random.Random(seed), jobs)):
            uid = f'{number:07}'
            self._needs[uid] = size, run
            job = Workload(uid, 'team', uid, 'main', when, priority=priority)
            heapq.heappush(self._events, (when, next(self._tiebreak), job))
        self.last_arrival = when

    @property
    def queue(self):
        whole, held = _amounts(self.shape.gpus, 'default'), _amounts(self.shape.gpus - self.free)
        quotas = {  # GPUs run out first
            (resource, flavor): Quota(nominal * (1 if resource == GPU else 2), reserved, None, None)
            for (resource, flavor, nominal), (_, _, reserved) in zip(whole, held, strict=True)
        }
        return ClusterQueue(QUEUE, '', self.shape.strict, '', (('default',),), quotas)

    def steps(self):
        """Each moment at which something happens, with its changes as (before, after)."""
        while self._events and (now := self._events[0][0]) < math.inf:
            self._changes = []
            while self._events and self._events[0][0] == now:
                job = heapq.heappop(self._events)[2]
                if not job.reserved:
                    self._enqueue(None, job, now)
                elif self.holding.get(job.uid) is job:  # else this run was preempted
                    self._release(job)
                    self._changes.append((job, job._replace(finished=now, outcome='succeeded')))
            self._admit(now)
            yield now, self._changes

    def _enqueue(self, before, job, now):
        job = self.waiting[job.uid] = job._replace(
            amounts=_amounts(self._needs[job.uid][0]),
            cause='waiting_for_quota',
            waiting_since=now,
            reserved=0,
            admitted=0,
            cluster_queue='',
        )
        insort(self._order, (-job.priority, job.uid))
        self._changes.append((before, job))

    def _release(self, job):
        del self.holding[job.uid]
        self.free += self._needs[job.uid][0]

    def _admit(self, now):
        index = 0
        while index < len(self._order) and (self.free or self.shape.preemption):
            job = self.waiting[self._order[index][1]]
            size, run = self._needs[job.uid]
            if size > self.free and self.shape.preemption:
                self._preempt(job, size, now)
            if size <= self.free:
                del self._order[index], self.waiting[job.uid]
                self.free -= size
                started = self.holding[job.uid] = job._replace(
                    amounts=_amounts(size, 'default'), cause='', reserved=now, admitted=now, cluster_queue=QUEUE
                )
                heapq.heappush(self._events, (now + run, next(self._tiebreak), started))
                self._changes.append((job, started))
            elif self.shape.strict:
                return
            else:
                index += 1

    def _preempt(self, job, size, now):
        victims = [other for other in self.holding.values() if other.priority < job.priority]
        if self.free + sum(self._needs[victim.uid][0] for victim in victims) >= size:
            victims.sort(key=lambda victim: (-victim.priority, victim.reserved))
            while self.free < size:
                victim = victims.pop()
                self._release(victim)
                self._enqueue(victim, victim, now)
