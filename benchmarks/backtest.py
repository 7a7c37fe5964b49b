"""Holds the start estimates against simulated queues. Run it with `python -m benchmarks.backtest [SHAPE...]`."""

import random
import sys
from collections import deque
from statistics import median
from typing import NamedTuple

from datadog_checks.kueue.analysis.admission.model import AdmissionModel
from datadog_checks.kueue.analysis.forecast import Estimate, Forecast
from datadog_checks.kueue.analysis.forecast.forecast import Budget
from datadog_checks.kueue.analysis.waits import WaitAnalysis
from datadog_checks.kueue.state.history import MOST_RUNS_KEPT
from datadog_checks.kueue.state.view import ClusterView

from .simulation import Shape, Simulation

MIXED = (1, 1, 1, 2, 2, 4, 8)
SHAPES = {
    'steady': Shape(),
    'bursty': Shape(load=0.8, burst=40),
    'heavy-tailed': Shape(spread=1.5),
    'priorities': Shape(priorities=(0, 0, 100, 1000)),
    'regular runs': Shape(gpus=8, spread=0.1, burst=6, load=0.8),
    'one at a time': Shape(gpus=1, spread=0.3, load=0.9),
    'mixed sizes': Shape(gpus=64, sizes=MIXED, load=0.95),
    'mixed sizes, StrictFIFO': Shape(gpus=64, sizes=MIXED, load=0.92, strict=True),
    'bursts of mixed sizes': Shape(gpus=64, sizes=MIXED, load=0.8, burst=25, spread=1),
    'big jobs run longer': Shape(gpus=96, sizes=(1, 2, 4, 16), growth=0.5, load=0.9, burst=5, priorities=(0, 0, 50)),
    'small queue': Shape(gpus=4, run=600, spread=0.7, load=0.93),
    'large queue, daily peak': Shape(gpus=256, sizes=(4, 8), run=3600, load=0.85, daily=0.6, spread=0.8),
    'sweeps of equal jobs': Shape(gpus=16, load=0.7, burst=30, spread=0.05),
    'Pareto run times': Shape(gpus=24, pareto=1.6, burst=4, load=0.95),
    'preemption': Shape(gpus=48, sizes=(2,), priorities=(0, 0, 0, 100), preemption=True, load=0.92, burst=3),
    'sizes and priorities': Shape(gpus=128, sizes=(1, 2, 2, 8), load=0.9, burst=12, priorities=(0, 0, 0, 10)),
    'half held for good': Shape(gpus=40, pinned=20, burst=8, load=0.9),
    'cohort with a limit': Shape(gpus=16, teams=(3, 2, 1), borrowing_limit=12, sizes=(1, 2, 4), load=0.85, burst=6),
    'cohort with reclaim': Shape(gpus=16, teams=(3, 2, 1), reclaim=True, sizes=(2,), load=0.8, burst=6),
}
RECENT = 50  # waits in the baseline's median
BACKLOG = 5  # waiting jobs
RETENTION = 4  # mean run times for which a finished Workload stays listed
# A forecast gets the whole history, what a list still shows, or the whole history and the work of one queue in 500.
SOURCES = ('watch', 'list', 'least')
LEAST_BUDGET = Budget(Budget().steps // 500)


class Trial(NamedTuple):
    """One job, asked about as it joins the queue."""

    wait: float
    backlog: bool
    baseline: float
    estimates: dict  # by source


class Score(NamedTuple):
    """How one source did on one shape. The last three are medians over the jobs that joined a backlog."""

    jobs: int
    answered: float
    held: float  # of the ranges given
    error: float  # of the likely time, in seconds
    baseline_error: float
    width: float  # relative to the middle of the range


def _forecast(simulation, finished, now, source, budget):
    if source == 'list':
        finished = [job for job in finished if job.finish.at >= now - RETENTION * simulation.shape.run]
    view = ClusterView.of(
        [*finished, *simulation.waiting.values(), *simulation.holding.values()], simulation.queues, now
    )
    return Forecast(WaitAnalysis(AdmissionModel(view)), budget=LEAST_BUDGET if source == 'least' else budget)


def trials(shape, seed, jobs, sampled, sources, budget):
    """Ask about the share `sampled` of the jobs that have to wait."""
    simulation, rng = Simulation(shape, seed, jobs), random.Random(seed)
    waits, finished, asked = deque(maxlen=RECENT), deque(maxlen=MOST_RUNS_KEPT), {}
    for now, changes in simulation.steps():
        if now > simulation.last_arrival and not asked:
            return
        for _, after in changes:
            if after.finish:
                finished.append(after)
            elif after.holds_quota:
                waits.append(now - after.waiting_since)
                if after.uid in asked:
                    yield Trial(now - after.created_at, *asked.pop(after.uid))
        joined = [after for before, after in changes if not before and after.uid in simulation.waiting]
        if len(waits) == RECENT and (chosen := [job for job in joined if rng.random() < sampled]):
            forecasts = {source: _forecast(simulation, finished, now, source, budget) for source in sources}
            for job in chosen:
                estimates = {source: forecast.estimate(job) for source, forecast in forecasts.items()}
                asked[job.uid] = len(simulation.waiting) >= BACKLOG, median(waits), estimates


def score(results, source):
    given = [(trial, found) for trial in results if isinstance(found := trial.estimates[source], Estimate)]
    backlog = [(trial, estimate) for trial, estimate in given if trial.backlog]
    return Score(
        len(results),
        len(given) / len(results),
        sum(estimate.low_seconds <= trial.wait <= estimate.high_seconds for trial, estimate in given) / len(given),
        median(abs(estimate.likely_seconds - trial.wait) for trial, estimate in backlog),
        median(abs(trial.baseline - trial.wait) for trial, _ in backlog),
        median(2 * (e.high_seconds - e.low_seconds) / (e.high_seconds + e.low_seconds) for _, e in backlog),
    )


def backtest(shape, seeds, jobs, sampled, sources=SOURCES, budget=None):
    results = [trial for seed in seeds for trial in trials(shape, seed, jobs, sampled, sources, budget)]
    return {source: score(results, source) for source in sources}


def main(names=SHAPES, seeds=range(2000, 2005), jobs=2000, sampled=0.012):
    print(f'{"shape":24} source   jobs  answered  in range  error  baseline  ratio  width')
    for name in names:
        for source, s in backtest(SHAPES[name], seeds, jobs, sampled).items():
            print(
                f'{name:24} {source:7} {s.jobs:5} {s.answered:9.0%} {s.held:9.0%} {s.error:5.0f}s'
                f' {s.baseline_error:8.0f}s {s.error / s.baseline_error:6.2f} {s.width:6.2f}',
                flush=True,
            )


if __name__ == '__main__':
    main(sys.argv[1:] or SHAPES)
