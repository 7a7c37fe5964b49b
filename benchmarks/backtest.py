"""Holds the start estimate against simulated queues. Run with `python -m benchmarks.backtest`."""

import random
from collections import deque
from statistics import median
from typing import NamedTuple

from datadog_checks.kueue.workloads.estimate import Forecast

from .simulation import QUEUE, Shape, Simulation

MIXED = (1, 1, 1, 2, 2, 4, 8)
# The estimate's constants were chosen on these shapes, with seeds below 100.
TUNED = {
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
}
HELD_OUT = {
    'small queue': Shape(gpus=4, run=600, spread=0.7, load=0.93),
    'large queue, daily peak': Shape(gpus=256, sizes=(4, 8), run=3600, load=0.85, daily=0.6, spread=0.8),
    'sweeps of equal jobs': Shape(gpus=16, load=0.7, burst=30, spread=0.05),
    'Pareto run times': Shape(gpus=24, pareto=1.6, burst=4, load=0.95),
    'preemption': Shape(gpus=48, sizes=(2,), priorities=(0, 0, 0, 100), preemption=True, load=0.92, burst=3),
    'sizes and priorities': Shape(gpus=128, sizes=(1, 2, 2, 8), load=0.9, burst=12, priorities=(0, 0, 0, 10)),
    'half held for good': Shape(gpus=40, pinned=20, burst=8, load=0.9),
}
RECENT = 50  # waits in the baseline's median
BACKLOG = 5  # waiting jobs
RETENTION = 4  # mean run times for which a finished Workload stays listed
SAMPLED = 0.1  # of the jobs that have to wait


class Trial(NamedTuple):
    """One job, asked about as it joins the queue."""

    wait: float
    backlog: bool
    baseline: float
    estimates: dict  # by source of history


class Score(NamedTuple):
    jobs: int
    answered: float
    held: float  # of the ranges given
    error: float  # median, in seconds, with a backlog
    baseline_error: float
    width: float  # median, relative to the midpoint


def _from_list(workloads):
    forecast = Forecast()
    for workload in workloads:
        forecast.seed(workload, QUEUE)
    return forecast


def trials(shape, seed, jobs):
    simulation, watched, rng = Simulation(shape, seed, jobs), Forecast(), random.Random(seed)
    waits, kept, asked = deque(maxlen=RECENT), deque(), {}
    for now, changes in simulation.steps():
        if now > simulation.last_arrival and not asked:
            return
        for before, after in changes:
            watched.observe(before, after, QUEUE, now)
            if after.finished:
                kept.append(after)
            elif after.reserved:
                waits.append(now - after.waiting_since)
                if after.uid in asked:
                    yield Trial(now - after.created, *asked.pop(after.uid))
        while kept and kept[0].finished < now - RETENTION * shape.run:
            watched.observe(kept.popleft(), None, QUEUE, now)
        joined = [after.uid for before, after in changes if not before and after.uid in simulation.waiting]
        if len(waits) == RECENT and (chosen := [uid for uid in joined if rng.random() < SAMPLED]):
            waiting, holding = simulation.waiting.values(), simulation.holding.values()
            sources = {'watch': watched, 'list': _from_list([*kept, *waiting, *holding])}
            answers = {name: f.estimates(QUEUE, waiting, holding, simulation.queue, now) for name, f in sources.items()}
            for uid in chosen:
                asked[uid] = len(waiting) >= BACKLOG, median(waits), {s: a.get(uid) for s, a in answers.items()}


def score(results, source):
    given = [(trial, estimate) for trial in results if (estimate := trial.estimates[source])]
    backlog = [(trial, estimate) for trial, estimate in given if trial.backlog]
    return Score(
        len(results),
        len(given) / len(results),
        sum(estimate.low <= trial.wait <= estimate.high for trial, estimate in given) / len(given),
        median(abs((estimate.low + estimate.high) / 2 - trial.wait) for trial, estimate in backlog),
        median(abs(trial.baseline - trial.wait) for trial, _ in backlog),
        median(2 * (estimate.high - estimate.low) / (estimate.high + estimate.low) for _, estimate in backlog),
    )


def backtest(shape, seeds, jobs):
    results = [trial for seed in seeds for trial in trials(shape, seed, jobs)]
    return {source: score(results, source) for source in ('watch', 'list')}


def main(shapes=TUNED | HELD_OUT, seeds=range(2000, 2010), jobs=4000):
    print(f'{"shape":24} history  jobs  answered  in range  error  baseline  ratio  width')
    for name, shape in shapes.items():
        for source, s in backtest(shape, seeds, jobs).items():
            print(
                f'{name:24} {source:7} {s.jobs:5} {s.answered:9.0%} {s.held:9.0%} {s.error:5.0f}s'
                f' {s.baseline_error:8.0f}s {s.error / s.baseline_error:6.2f} {s.width:6.2f}'
            )


if __name__ == '__main__':
    main()
