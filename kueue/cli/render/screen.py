"""A full-screen display that is redrawn in place, as `top` does it."""

import shutil
import signal
import sys
import termios
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any

from .output import Terminal, counted, flush_output, write

# The alternate screen keeps the user's own lines, and a line that is too long is cut instead of wrapped.
_ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l'
_LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l'
_HOME = '\x1b[H'
_ERASE_LINE = '\x1b[2K'
_ERASE_BELOW = '\x1b[J'
_LOCAL_MODES = 3  # The place of the echo flag in what termios returns.

Draw = Callable[[Terminal], None]


class Screen:
    """Takes over the terminal within a `with` block, and gives it back as it was, also for Ctrl-Z and `kill`.

    It handles signals, so it belongs to the main thread. `is_stale` says that the last frame no longer fits or shows.
    """

    def __init__(self) -> None:
        self._size: tuple[int, int] | None = None
        self._modes: list[Any] | None = None
        self._handlers: dict[signal.Signals, Any] = {}

    def __enter__(self) -> 'Screen':
        for number, handler in ((signal.SIGTERM, _exit), (signal.SIGTSTP, self._suspend)):
            self._handlers[number] = signal.signal(number, handler)
        self._take_over()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        self._give_back()

    @property
    def is_stale(self) -> bool:
        return self._size != tuple(shutil.get_terminal_size())

    def show(self, draw: Draw) -> None:
        """Replace the screen with what `draw` prints, as far as it fits."""
        columns, rows = shutil.get_terminal_size()
        lines: list[str] = []
        page = Terminal(emit=lines.append)
        draw(page)
        if len(lines) > rows:
            hidden = len(lines) - rows + 1
            del lines[-hidden:]
            page.line(f'... and {counted(hidden, "more line")}', style='dim')
        frame = '\r\n'.join(_ERASE_LINE + line for line in lines)
        write(_HOME + frame + (f'\r\n{_ERASE_BELOW}' if len(lines) < rows else ''))
        flush_output()
        self._size = columns, rows

    def _take_over(self) -> None:
        # Keys that are typed meanwhile would otherwise be echoed into the table.
        self._modes = termios.tcgetattr(sys.stdout)
        silent = list(self._modes)
        silent[_LOCAL_MODES] &= ~termios.ECHO
        termios.tcsetattr(sys.stdout, termios.TCSANOW, silent)
        write(_ENTER)
        self._size = None

    def _give_back(self) -> None:
        write(_LEAVE)
        flush_output()
        if self._modes:
            termios.tcsetattr(sys.stdout, termios.TCSAFLUSH, self._modes)

    def _suspend(self, number: int, frame: FrameType | None) -> None:
        self._give_back()
        signal.raise_signal(signal.SIGSTOP)
        self._take_over()


def _exit(number: int, frame: FrameType | None) -> None:
    """Leave through the `with` blocks, with the status that a shell gives for this signal."""
    sys.exit(128 + number)
