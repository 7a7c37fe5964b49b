"""`kueue-check run`: the check against a real endpoint and cluster, with no Agent. Nothing is sent to Datadog."""

import argparse
import contextlib
import time

from rich.console import Console

from ...problem import Problem
from ...testing.submissions import read_cluster, run_once, stand_in_for_agent
from .. import values
from ..config import add_config_arguments, load_checks, misspellings
from ..render.summary import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument('--runs', metavar='N', type=int, default=2, help='default: 2; events and counts need two')
    parser.add_argument('--interval', metavar='TIME', type=values.seconds, default=3, help='between runs; default: 3s')


def main(args: argparse.Namespace) -> int:
    if args.runs < 1 or args.interval > 86400:
        raise Problem('--runs or --interval is out of range', 'Give at least 1 run, and 0 to 86400 seconds.')
    stand_in_for_agent()
    checks, runs = load_checks(args), []
    with contextlib.ExitStack() as stack:
        for check in checks:
            stack.callback(check.cancel)
            for problem in misspellings(check):
                check.warning('%s', problem)
        status = stack.enter_context(Console(stderr=True).status(''))
        for number in range(1, args.runs + 1):
            status.update(f'Run {number} of {args.runs}')
            try:
                if number == 1:
                    read_cluster(checks)
                runs.append(run_once(checks))
                time.sleep(args.interval if number < args.runs else 0)
            except KeyboardInterrupt:  # show what there is
                if not runs:
                    raise
                break
    return show(runs, args.json, most_events=200)
