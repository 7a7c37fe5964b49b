"""`kueue-check demo`: a recording of a real Kueue, through the real check."""

import argparse
from pathlib import Path

from ...check import KueueCheck
from ...testing.fake_cluster import FakeCluster
from ...testing.replay import Replay, catch_up, read_recording
from ...testing.submissions import read_cluster, run_once, stand_in_for_agent
from ..render.output import Terminal
from ..render.summary import show

RECORDING = Path(__file__).parents[1] / 'demo.jsonl.gz'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--all-events', action='store_true', help='show the whole timeline')


def main(args: argparse.Namespace) -> int:
    stand_in_for_agent()
    runs = []
    with FakeCluster() as server:
        replay = Replay(read_recording(RECORDING), server)
        check = KueueCheck('kueue', {}, [{'openmetrics_endpoint': f'{server.url}/0/metrics', 'skip_proxy': True}])
        check.check_id, check.client = 'kueue:demo', replay.client()
        try:
            for tick in replay.ticks():
                if not tick:
                    read_cluster([check])
                catch_up(check, server)
                runs.append(run_once([check]))
                catch_up(check, server)
        finally:
            check.cancel()
    if not args.json:
        page = Terminal()
        page.line(f'A recording of a real Kueue, replayed through {len(runs)} runs of the check.')
        page.line()
    return show(runs, args.json, most_events=10**9 if args.all_events else 24)
