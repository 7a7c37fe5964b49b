"""`kueue-check demo`: plays a recording of a real Kueue into a server on loopback, for the check and the commands.

The check runs once for each collection interval of the recording. The commands are the real ones, given a kubeconfig
for that server, and they see the cluster as it was at the recording's end.
"""

import argparse
import contextlib
import io
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...check import KueueCheck
from ...problem import Problem
from ...testing.fake_cluster import FakeCluster
from ...testing.replay import Replay, catch_up, read_recording
from ...testing.submissions import CheckRun, read_cluster, run_once, stand_in_for_agent
from ...text import duration
from ..main import main as run_command
from ..render.output import Terminal, print_json, write
from ..render.summary import show_events, show_gpu_hours, show_health

RECORDING = Path(__file__).parents[1] / 'demo.jsonl.gz'
JOB_FILE = RECORDING.with_name('demo-job.yaml')

_READING_COMMANDS = ('queues', 'jobs', 'why', 'fits', 'topology')
_MOST_EVENTS = 10


class Question(NamedTuple):
    """One stop of the demo. With `most_paragraphs`, only the start of the command's answer is shown."""

    title: str
    command: tuple[str, ...]
    most_paragraphs: int | None = None


QUESTIONS = (
    Question('Who has the quota?', ('queues',), most_paragraphs=1),
    Question('Where is there room?', ('topology',)),
    Question('Why is my job waiting?', ('why', 'vision/pretrain')),
    Question('Would this job start now?', ('fits', '-f', str(JOB_FILE))),
)


class _Capture(io.StringIO):
    """Keeps a command's output, as it would have been written to standard output."""

    def __init__(self) -> None:
        super().__init__()
        self._is_terminal = sys.stdout.isatty()

    def isatty(self) -> bool:
        return self._is_terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--all-events', action='store_true', help='show the whole timeline')
    parser.add_argument(
        'command',
        nargs=argparse.REMAINDER,
        help=f'in place of the tour, run one of {", ".join(_READING_COMMANDS)} on the recorded cluster, with its flags',
    )


def main(args: argparse.Namespace) -> int:
    if args.command and args.command[0] not in _READING_COMMANDS:
        raise Problem(f'The demo cannot run {args.command[0]}', f'Choose from {", ".join(_READING_COMMANDS)}.')
    with FakeCluster() as server:
        replay = Replay(read_recording(RECORDING), server)
        replay.serve_recorded_time()
        if args.command:
            for _ in replay.ticks():
                pass
            return _ask(server, [*args.command, *(['--json'] if args.json else [])])
        start = replay.now
        runs = _run_check(replay, server)
        if args.json:
            print_json({'runs': runs})
            return int(runs[-1].failed)
        terminal = Terminal()
        terminal.line(
            f'This is a recording of a real Kueue with simulated GPU nodes, {duration(replay.now - start)} long. '
            'Every answer below is worked out from it now, as it would be from your cluster.'
        )
        terminal.line()
        statuses = [_show_answer(server, question) for question in QUESTIONS]
    _show_submissions(runs, None if args.all_events else _MOST_EVENTS)
    terminal.line()
    terminal.line('Ask your own questions, as in `kueue-check demo jobs` or `kueue-check demo queues -q nlp`.')
    return max(int(runs[-1].failed), *statuses)


def _run_check(replay: Replay, server: FakeCluster) -> list[CheckRun]:
    stand_in_for_agent()
    instance = {'openmetrics_endpoint': f'{server.url}/0/metrics', 'skip_proxy': True, 'lease': ''}
    check = KueueCheck('kueue', {}, [instance])
    check.check_id, check.client = 'kueue:demo', replay.client()
    runs: list[CheckRun] = []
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


def _ask(server: FakeCluster, command: Sequence[str]) -> int:
    """Runs a command against the server. Its kubeconfig comes last, so that no flag can lead to a real cluster."""
    with tempfile.TemporaryDirectory() as folder:
        kubeconfig = Path(folder, 'kubeconfig')
        kubeconfig.write_text(json.dumps(server.kubeconfig()))
        return run_command([*command, '--kubeconfig', str(kubeconfig)])


def _show_title(title: str) -> None:
    Terminal().line(f'== {title}', style='green')


def _show_answer(server: FakeCluster, question: Question) -> int:
    typed = ' '.join(question.command).replace(str(JOB_FILE), JOB_FILE.name)
    _show_title(question.title)
    Terminal().line(f'$ kueue-check {typed}', style='dim')
    with contextlib.redirect_stdout(_Capture()) as output:
        status = _ask(server, question.command)
    paragraphs = output.getvalue().rstrip().split('\n\n')
    shown = paragraphs[: question.most_paragraphs]
    write('\n\n'.join(shown) + '\n')
    if shown != paragraphs:
        Terminal().line(f'(`kueue-check demo {typed}` shows the rest.)', style='dim')
    Terminal().line()
    return status


def _show_submissions(runs: list[CheckRun], most_events: int | None) -> None:
    _show_title('Who used the GPUs? The check sends this to Datadog as metrics.')
    show_gpu_hours(runs)
    _show_title('What happened to my job? The check sends each step as an event.')
    show_events(runs, most_events)
    _show_title('Is the check itself healthy?')
    show_health(runs)
