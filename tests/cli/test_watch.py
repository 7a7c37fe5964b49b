"""`queues --watch` as a process, on a pseudo-terminal and on a pipe."""

import contextlib
import json
import os
import pty
import select
import signal
import subprocess
import sys
import termios
import time

import pytest

from .site import site_fixture  # noqa: F401

ROWS, COLUMNS = 12, 60
FRAME_START, LEAVE_ALTERNATE_SCREEN, SHOW_CURSOR = '\x1b[H', '\x1b[?1049l', '\x1b[?25h'


@contextlib.contextmanager
def watching(site, output, *arguments):
    command = [sys.executable, '-m', 'datadog_checks.kueue', 'queues', '--watch', '--kubeconfig', site.kubeconfig]
    environment = {key: value for key, value in os.environ.items() if key not in ('COLUMNS', 'LINES')}
    with subprocess.Popen(
        [*command, *arguments],
        stdout=output,
        env=environment | {'TERM': 'xterm'},
        # A suite that runs in the background ignores Ctrl-C, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, wanted):
    seen, deadline = b'', time.monotonic() + 60
    while wanted.encode() not in seen:
        assert select.select([descriptor], [], [], max(deadline - time.monotonic(), 0))[0], seen
        seen += os.read(descriptor, 1 << 16)
    return seen.decode(errors='replace')


@pytest.mark.parametrize(('ending', 'status'), [(signal.SIGINT, 0), (signal.SIGTERM, 143)])
def test_a_terminal_is_redrawn_to_fit_and_is_left_as_it_was(site, ending, status):
    site.queue('nlp', 8)
    for number in range(20):
        site.waiting('nlp', f'job-{number}', 9)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    modes = termios.tcgetattr(theirs)
    with watching(site, theirs) as process:
        frame = read_until(ours, 'more lines').split(FRAME_START)[1]
        assert frame.count('\n') == ROWS - 1
        site.running('nlp', 'train', 8)
        read_until(ours, '1 admitted')
        process.send_signal(ending)
        assert SHOW_CURSOR in read_until(ours, LEAVE_ALTERNATE_SCREEN)
        assert process.wait(60) == status
    assert termios.tcgetattr(theirs) == modes
    assert site.api.count(watch=True) == 1
    os.close(ours)
    os.close(theirs)


def test_a_pipe_gets_one_json_document_for_each_change(site):
    site.queue('nlp', 8)
    with watching(site, subprocess.PIPE, '--json') as process:
        before = json.loads(read_until(process.stdout.fileno(), '\n}\n'))
        site.running('nlp', 'train', 8)
        after = json.loads(read_until(process.stdout.fileno(), '\n}\n'))
    assert [report['cluster_queues'][0]['admitted'] for report in (before, after)] == [0, 1]
