"""A formula for a queue's last start, for the check on a cluster with too many backlogs to play them all in turn.

It divides what waits by what is held, and multiplies by the mean run time. It costs a twentieth of the fewest plays,
and its range is wider, because it knows nothing of ages, likeness, priorities or borrowing.
"""

from collections import Counter
from math import ceil, exp, log, sqrt

from ...model.causes import NEVER_CLEARS, QUEUED
from ...state.view import ClusterView
from .likeness import IRREGULAR_SPREAD
from .ranges import EARLY_FACTOR
from .results import FEWEST_RUNS, Estimate

# The formula takes the latest runs, up to this many.
ROUGH_RUNS = 50
# The standard deviation of the logarithm of its error, where many jobs of regular run times are ahead.
LEAST_ERROR = 0.3
# Four starts in five are within this many standard deviations.
_DEVIATIONS = 1.28


def rough_last_start(view: ClusterView, cluster_queue: str) -> Estimate | None:
    """Return None without enough runs, while nothing that the jobs need is held, or while the queue is blocked."""
    seconds = [max(run.ended_at - run.started_at, 1) for run in view.history(cluster_queue)[-ROUGH_RUNS:]]
    queue = view.queues.cluster_queues.get(cluster_queue)
    if len(seconds) < FEWEST_RUNS or (queue and (queue.inactive or queue.stop_policy)):
        return None
    waiting = [(job.wait.cause, job.amounts) for job in view.queued(cluster_queue) if job.wait]
    if queue and queue.strict_fifo and any(cause in NEVER_CLEARS for cause, _ in waiting):
        return None

    backlog: dict[str, int] = {}
    for amounts, jobs in Counter([amounts for cause, amounts in waiting if cause in QUEUED]).items():
        for resource, _, milli in amounts:
            backlog[resource] = backlog.get(resource, 0) + milli * jobs
    held, nominal = dict.fromkeys(backlog, 0), dict.fromkeys(backlog, 0)
    for (resource, _), milli in view.held(cluster_queue).items():
        held[resource] = held.get(resource, 0) + milli
    for (resource, _), quota in queue.quotas.items() if queue else ():
        nominal[resource] = nominal.get(resource, 0) + quota.nominal
    pressure = {name: milli / max(held[name], nominal[name]) for name, milli in backlog.items() if held[name]}
    if not pressure:
        return None
    scarcest = max(sorted(pressure), key=pressure.__getitem__)
    rounds = backlog[scarcest] / held[scarcest]

    logs = list(map(log, seconds))
    variance = max(sum([value * value for value in logs]) / len(logs) - (sum(logs) / len(logs)) ** 2, 0)
    releases = max(rounds * len(view.holding(cluster_queue)), 1)
    # Where run times differ widely the longest outlast the wait, so their share of the mean does not count.
    likely = rounds * sum(seconds) / len(seconds) * exp(-variance / 8)
    margin = exp(_DEVIATIONS * sqrt(LEAST_ERROR**2 + 1 / releases + variance / 2))
    early = 1 + (EARLY_FACTOR - 1) * min(sqrt(variance) / IRREGULAR_SPREAD, 1)
    return Estimate(int(likely / margin / early), round(likely), ceil(likely * margin), len(seconds))
