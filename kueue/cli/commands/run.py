"""`kueue-check run`: runs the check against a real endpoint and cluster, with no Agent.

Nothing is sent to Datadog, and nothing is written to the cluster.
"""

import argparse
import contextlib
import time
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import add

from ...check import KueueCheck
from ...problem import Problem
from ...scrape.cardinality import SeriesCount, count_series
from ...testing.submissions import CheckRun, read_cluster, run_once, stand_in_for_agent
from .. import values
from ..config import add_config_arguments, load_checks, misspellings
from ..render.output import print_json, show_progress
from ..render.summary import show_series, show_summary

_LONGEST_INTERVAL = 86400
_MOST_EVENTS = 200


@dataclass(frozen=True)
class RunReport:
    """What the command prints: each run of all the instances together, and the series of each instance."""

    runs: list[CheckRun]
    series: list[SeriesCount]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument('--runs', metavar='N', type=int, default=2, help='default: 2; events and counts need two')
    parser.add_argument('--interval', metavar='TIME', type=values.seconds, default=3, help='between runs; default: 3s')


def main(args: argparse.Namespace) -> int:
    """The exit status is 1 if the last run failed or sent a critical service check."""
    if args.runs < 1 or args.interval > _LONGEST_INTERVAL:
        raise Problem(
            '--runs or --interval is out of range', f'Give at least 1 run, and 0 to {_LONGEST_INTERVAL} seconds.'
        )
    stand_in_for_agent()
    # The Lease is for Agents. Taking it would silence them, and moving it would skip events that they have yet to send.
    checks = load_checks(args, overrides={'lease': ''})
    with contextlib.ExitStack() as stack:
        stack.callback(show_progress, '')
        for check in checks:
            stack.callback(check.cancel)
            for problem in misspellings(check):
                check.warning('%s', problem)
        rounds = _run_all(checks, args.runs, args.interval)
    report = RunReport(
        runs=[reduce(add, instances) for instances in rounds],
        series=[_series_of(list(runs)) for runs in zip(*rounds, strict=True)],
    )
    if args.json:
        print_json(report)
    else:
        show_summary(report.runs, _MOST_EVENTS)
        show_series(report.series)
    return int(report.runs[-1].failed)


def _run_all(checks: list[KueueCheck], times: int, interval: float) -> list[list[CheckRun]]:
    """Returns, for each round, the run of each check. Ctrl-C ends it with the rounds that are complete."""
    rounds: list[list[CheckRun]] = []
    try:
        show_progress('Reading the cluster')
        read_cluster(checks)
        for number in range(1, times + 1):
            show_progress(f'Run {number} of {times}')
            time.sleep(interval if rounds else 0)
            rounds.append([run_once([check]) for check in checks])
    except KeyboardInterrupt:
        if not rounds:
            raise
    return rounds


def _series_of(runs: list[CheckRun]) -> SeriesCount:
    """Counts the last run's series, and the buckets of earlier ones, which are not sent again until they change."""
    buckets = [metric for run in runs[:-1] for metric in run.metrics if metric['name'].endswith('.bucket')]
    metrics = {(metric['name'], frozenset(metric['tags'])) for metric in (*buckets, *runs[-1].metrics)}
    distributions = {(bucket['name'], frozenset(bucket['tags'])) for bucket in runs[-1].histogram_buckets}
    return count_series(Counter(name for name, _ in metrics), Counter(name for name, _ in distributions))
