"""`--watch`: shows a command's answer again whenever the cluster changes, until Ctrl-C."""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Callable

from ..problem import Problem
from .live import LiveReader
from .reader import ClusterReader
from .render.output import Terminal, flush_output, print_error, print_json

POLL_SECONDS = 0.2
SHORTEST_FRAME_SECONDS = 1
IDLE_FRAME_SECONDS = 2  # Waits grow while nothing changes, so a screen is redrawn at least this often.
_PAUSE_PER_FRAME_COST = 4  # However large the cluster, drawing takes at most a fifth of one core.

# It is given the problem that keeps the reader from being current, if there is one.
_ShowFrame = Callable[[Problem | None], None]


def add_watch_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--watch`."""
    parser.add_argument('-w', '--watch', action='store_true', help='keep the answer up to date until Ctrl-C')


def watch(reader: ClusterReader, draw: Callable[[Terminal], None]) -> int:
    """Follow what the reader has read, and call `draw` for each frame. Returns the exit status.

    A terminal is redrawn in place. Anything else gets one frame after another, and only when something has changed.
    """

    def draw_frame(page: Terminal, problem: Problem | None) -> None:
        if problem:
            page.line(f'Not up to date, and trying again. {problem}', style='red')
        else:
            page.line(f'Live at {time.strftime("%H:%M:%S")}. Press Ctrl-C to stop.', style='dim')
        if reader.outage:  # The answer ends with this note too, but its end may be off the screen.
            page.line(reader.outage, style='red')
        page.line()
        draw(page)

    def append_frame(problem: Problem | None) -> None:
        page = Terminal()
        draw_frame(page, problem)
        page.line()

    if not sys.stdout.isatty() or os.environ.get('TERM') == 'dumb' or sys.platform == 'win32':
        return _follow(reader, append_frame, lambda age: False)

    from .render.screen import Screen  # It needs termios, which Windows lacks.

    with Screen() as screen:
        return _follow(
            reader,
            lambda problem: screen.show(lambda page: draw_frame(page, problem)),
            lambda age: screen.is_stale or age >= IDLE_FRAME_SECONDS,
        )


def watch_json(reader: ClusterReader, make_report: Callable[[], object]) -> int:
    """Follow what the reader has read, and print one JSON document for each change. Returns the exit status."""

    def append_frame(problem: Problem | None) -> None:
        if problem:
            print_error(f'{problem} Trying again.')
        else:
            print_json(make_report())

    return _follow(reader, append_frame, lambda age: False)


def _follow(reader: ClusterReader, show_frame: _ShowFrame, is_due: Callable[[float], bool]) -> int:
    """`is_due` gets the age of the last frame, and says whether to draw another although nothing has changed."""
    with contextlib.suppress(KeyboardInterrupt), LiveReader(reader) as live:
        while True:
            problem, started = live.problem, time.process_time()
            show_frame(problem)
            flush_output()
            pause = max(SHORTEST_FRAME_SECONDS, (time.process_time() - started) * _PAUSE_PER_FRAME_COST)
            shown_at, has_changed = time.monotonic(), False
            while (age := time.monotonic() - shown_at) < pause or not (has_changed or is_due(age)):
                time.sleep(POLL_SECONDS)
                has_changed |= live.update() or bool(live.problem) != bool(problem)
    return 0
