"""`kueue-check demo`: plays a recording of a real Kueue through the real check."""

import argparse
from pathlib import Path

from ...check import KueueCheck
from ...testing.fake_cluster import FakeCluster
from ...testing.replay import Replay, catch_up, read_recording
from ...testing.submissions import Run, read_cluster, run_once, stand_in_for_agent
from ..render.output import Terminal, print_json
from ..render.summary import show_summary

RECORDING = Path(__file__).parents[1] / 'demo.jsonl.gz'

_MOST_EVENTS = 24


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--all-events', action='store_true', help='show the whole timeline')


def main(args: argparse.Namespace) -> int:
    stand_in_for_agent()
    runs = _play_recording()
    if args.json:
        print_json({'runs': runs})
    else:
        terminal = Terminal()
        terminal.line(f'A recording of a real Kueue, replayed through {len(runs)} runs of the check.')
        terminal.line()
        show_summary(runs, most_events=None if args.all_events else _MOST_EVENTS)
    return int(runs[-1].failed)


def _play_recording() -> list[Run]:
    """Runs the check once for each collection interval of the recording, against a server on loopback."""
    runs: list[Run] = []
    with FakeCluster() as server:
        replay = Replay(read_recording(RECORDING), server)
        instance = {'openmetrics_endpoint': f'{server.url}/0/metrics', 'skip_proxy': True, 'lease': ''}
        check = KueueCheck('kueue', {}, [instance])
        check.check_id, check.client = 'kueue:demo', replay.client()
        try:
            for _ in replay.ticks():
                if not runs:
                    read_cluster([check])
                catch_up(check, server)
                runs.append(run_once([check]))
                catch_up(check, server)
        finally:
            check.cancel()
    return runs
