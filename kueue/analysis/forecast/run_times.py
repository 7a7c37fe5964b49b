"""Draws a run time for each unfinished job of a queue, from the run times of similar jobs.

A running job draws from jobs that are known to have run for longer than it has so far, whether they have finished or
not. The oldest draws first, so that each can lend its result to the younger ones. That samples the Kaplan-Meier
estimate of the run time without building it.

A waiting job draws from any job that has started. Where run times drift, a whole burst draws from one stretch of
consecutive submissions, because the jobs of a real sweep are all short or all long and their errors do not cancel.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable
from math import exp, inf
from random import Random
from typing import NamedTuple

from .jobs import ForecastJob, QueueJobs
from .likeness import bursts_of, groups_of, log_submission_rates, scale_of, variation_of
from .results import FEWEST_RUNS

# Where run times are irregular, a group of this many jobs is drawn from half of the time. Otherwise the next one is.
TRUSTED_GROUP = 3
# A job submitted at n times the rate of the one that it draws from runs n**x times shorter, where x goes from 0 to
# this from play to play. On average, then, people who submit more jobs do not submit more work.
CROWDING_EXPONENT = 2
# A job that has outlived all others has a Pareto tail with this exponent: one in four runs for as long again.
TAIL_EXPONENT = 2


class _Group(NamedTuple):
    """Similar jobs that have started, as indexes in the order of submission. `of_bursts` is as in `groups_of`."""

    members: list[int]
    of_bursts: bool


# The jobs `members[first : first + count]`, which are drawn from with a chance of `count / odds`.
_Source = tuple[list[int], int, int, float]


class RunTimes:
    """The run times of one ClusterQueue's jobs. With too few finished runs, only time limits are used."""

    def __init__(self, queue: QueueJobs) -> None:
        self._jobs = jobs = queue.all
        self.variation = variation_of(jobs)
        self.samples = len(queue.finished) if len(queue.finished) >= FEWEST_RUNS else 0
        self._known = [job.seconds or 0.0 for job in jobs]
        self.typical = (
            sorted([self._known[job.index] for job in queue.finished])[self.samples // 2] if self.samples else 0
        )
        self._limited = [job for job in queue.running if job.workload and job.workload.evicted_at is not None]
        self._running: list[tuple[int, float, float, list[_Source]]] = []
        self._bursts: list[tuple[list[tuple[int, float, float]], list[_Source]]] = []
        if self.samples:
            self._rates = log_submission_rates(jobs)
            self._by_seconds: dict[int, list[int]] = {}
            self._prepare(queue.now - queue.earliest_start)
        else:
            self._limited = queue.running + queue.line

    def draw(self, rng: Random, crowding: float) -> list[float]:
        """Return each job's whole run time in one play, by its index. `crowding` is between 0 and 1."""
        random, seconds, drift = rng.random, self._known.copy(), self.variation.drift
        tail = max(self.variation.irregularity, 0.1) / TAIL_EXPONENT
        for index, age, longest, sources in self._running:
            for members, first, count, odds in sources:
                if (pick := random() * odds) < count:
                    drawn = seconds[members[first + int(pick)]]
                    break
            else:
                drawn = age + max(age, self.typical) * ((1 - random()) ** -tail - 1)
            seconds[index] = drawn if drawn < longest else longest

        # All that is known of these jobs is their limit. Half of them run into it, and the rest end at any time before.
        for job in self._limited:
            age = self._known[job.index]
            seconds[job.index] = inf if job.longest == inf else age + (job.longest - age) * min(2 * random(), 1)

        exponent = CROWDING_EXPONENT * crowding * drift
        for waiting, sources in self._bursts:
            for members, first, count, odds in sources:  # noqa: B007 (the last source is always taken)
                if random() * odds < count:
                    break
            if count > len(waiting) + 2 and random() < drift:
                # The stretch is as likely to be 1 to 10 jobs back as 10 to 100, so recent jobs count for more.
                places, count = count - len(waiting) - 1, len(waiting) + 2
                first = places - int((places + 1) ** random())
            rates = self._rates
            for index, rate, longest in waiting:
                source = members[first + int(random() * count)]
                drawn = seconds[source]
                if rates[source] < rate:
                    drawn *= exp((rates[source] - rate) * exponent)
                seconds[index] = drawn if drawn < longest else longest
        return seconds

    def _prepare(self, history_seconds: float) -> None:
        pools: defaultdict[Hashable, list[int]] = defaultdict(list)
        groups_by_key: dict[Hashable, list[_Group]] = {}
        unfinished = []
        for burst in bursts_of(self._jobs):
            key = burst[0].kind, scale_of(burst)
            if (groups := groups_by_key.get(key)) is None:
                groups = groups_by_key[key] = [_Group(pools[name], of_bursts) for name, of_bursts in groups_of(*key)]
            started = [job.index for job in burst if _is_example(job, history_seconds)]
            for group in groups:
                group.members.extend(started)
            if jobs := [job for job in burst if job.workload]:
                unfinished.append((jobs, _Group(started, True), groups))
        for members in pools.values():
            members.sort()
        for groups in groups_by_key.values():
            groups[:] = _distinct(groups)

        for jobs, own, groups in unfinished:
            chain = [own, *groups] if own.members and own.members != groups[0].members else groups
            waiting = []
            for job in jobs:
                if job.seconds is None:
                    waiting.append((job.index, self._rates[job.index], job.longest))
                else:
                    self._running.append((job.index, job.seconds, job.longest, self._longer_than(job.seconds, chain)))
            if waiting:
                sources = [
                    (group.members, 0, len(group.members), self._odds(len(group.members), group)) for group in chain
                ]
                self._bursts.append((waiting, sources))
        self._running.sort(key=lambda running: -running[1])

    def _longer_than(self, age: float, groups: list[_Group]) -> list[_Source]:
        sources, seconds_of = [], self._known.__getitem__
        for group in groups:
            if (members := self._by_seconds.get(id(group.members))) is None:
                members = self._by_seconds[id(group.members)] = sorted(group.members, key=seconds_of)
            first = bisect_right(members, age, key=seconds_of)
            if count := len(members) - first:
                sources.append((members, first, count, self._odds(count, group)))
        return sources

    def _odds(self, count: int, group: _Group) -> float:
        odds = count + TRUSTED_GROUP * self.variation.irregularity
        if group.of_bursts:
            return odds / self.variation.drift if self.variation.drift else inf
        return odds


def _is_example(job: ForecastJob, history_seconds: float) -> bool:
    """Whether others may draw from a job.

    One that was running before the history began, such as a notebook, is left out: the short jobs of its time are no
    longer known, so it would make long runs seem more common than they are.
    """
    if job.workload is None:
        return True
    return job.seconds is not None and job.seconds <= history_seconds and job.workload.evicted_at is None


def _distinct(groups: list[_Group]) -> list[_Group]:
    """Leave out the groups that are empty, that repeat an earlier one, or that come after one with every job."""
    distinct: list[_Group] = []
    for group in groups:
        if group.members and group not in distinct:
            distinct.append(group)
            if group == groups[-1]:
                break
    return distinct
