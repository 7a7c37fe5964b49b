"""Which of a queue's jobs are alike, and how much that says about their run times."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from math import exp, log, sqrt
from operator import mul
from typing import NamedTuple

from .jobs import ForecastJob, Kind
from .results import FEWEST_RUNS

# Jobs of one kind that are submitted at most this far apart form one burst, such as a parameter sweep.
BURST_GAP_SECONDS = 600
# The rate of submissions around a job is measured over about this long, before it and after it.
SUBMISSION_RATE_SECONDS = 86400
# Run times that differ by this share or more count as fully irregular, and less in proportion.
IRREGULAR_SPREAD = 0.25


class Variation(NamedTuple):
    """How a queue's finished runs differ from others of their kind.

    `spread` is the standard deviation of the logarithm of the run time. `irregularity` is that on a scale from 0 to 1.
    `drift`, on the same scale, is the part that jobs submitted one after another share: it is 0 where each run is
    independent of the last, and 1 where whole bursts are short or long together.
    """

    spread: float
    irregularity: float
    drift: float


def variation_of(jobs: Iterable[ForecastJob]) -> Variation:
    """Measure the finished jobs among these, which are in the order of their submission."""
    runs = [(job.kind, log(job.seconds)) for job in jobs if job.workload is None and job.seconds]
    if len(runs) < FEWEST_RUNS:
        return Variation(0, 1, 1)
    by_kind = defaultdict(list)
    for kind, value in runs:
        by_kind[kind].append(value)
    overall = sum([value for _, value in runs]) / len(runs)
    usual = {kind: sum(values) / len(values) for kind, values in by_kind.items() if len(values) >= FEWEST_RUNS}
    errors = [value - usual.get(kind, overall) for kind, value in runs]
    variance = sum(map(mul, errors, errors)) / (len(runs) - 1)
    covariance = sum(map(mul, errors, errors[1:])) / (len(runs) - 1)
    # Two standard errors are put down to chance. The last term is there because a few runs cannot prove independence.
    shared = max(covariance - 2 * variance / sqrt(len(runs)), 0) + variance / len(runs)
    spread = sqrt(variance)
    return Variation(spread, min(spread / IRREGULAR_SPREAD, 1), min(sqrt(shared) / IRREGULAR_SPREAD, 1))


def bursts_of(jobs: Iterable[ForecastJob]) -> list[list[ForecastJob]]:
    """Divide jobs, which are in the order of their submission, into bursts."""
    bursts: list[list[ForecastJob]] = []
    latest: dict[Kind, list[ForecastJob]] = {}
    for job in jobs:
        burst = latest.get(job.kind)
        if burst and job.created_at - burst[-1].created_at <= BURST_GAP_SECONDS:
            burst.append(job)
        else:
            latest[job.kind] = burst = [job]
            bursts.append(burst)
    return bursts


def log_submission_rates(jobs: Sequence[ForecastJob]) -> list[float]:
    """Return, for each job, the logarithm of how many were submitted around it. Nearer ones count for more."""
    decays = [exp((a.created_at - b.created_at) / SUBMISSION_RATE_SECONDS) for a, b in pairwise(jobs)]
    counts = [float(job.weight) for job in jobs]
    earlier = later = 0.0
    for index, decay in enumerate(decays):
        earlier = (earlier + jobs[index].weight) * decay
        counts[index + 1] += earlier
    for index in reversed(range(len(decays))):
        later = (later + jobs[index + 1].weight) * decays[index]
        counts[index] += later
    return list(map(log, counts))


def groups_of(kind: Kind, burst_scale: int) -> list[tuple[Hashable, bool]]:
    """Name the groups that a job belongs to beyond its own burst, from the most alike to the whole queue.

    Each comes with whether it is a group of bursts of one scale, which matters only where run times drift.
    """
    return [
        (('kind and burst', kind, burst_scale), True),
        (('kind', kind), False),
        (('name', kind.namespace, kind.labels, kind.name), False),
        (('submitter', kind.namespace, kind.labels), False),
        (('size and burst', kind.size, kind.max_run_seconds, burst_scale), True),
        (('size', kind.size, kind.max_run_seconds), False),
        ('queue', False),
    ]


def scale_of(burst: Sequence[ForecastJob]) -> int:
    """Return a number that is equal for bursts whose counts of jobs are within about a factor of four."""
    return sum([job.weight for job in burst]).bit_length() // 2
