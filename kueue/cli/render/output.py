"""Everything that a command writes: text for a person, JSON for a program, progress and errors.

Names and messages from the cluster stay text: no character of theirs can control a terminal. Only the standard library
and orjson are used, so that the commands also run inside the Agent's container.
"""

import contextlib
import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import orjson

from ...problem import Problem
from ...text import printable

_LABEL_WIDTH = 12
_NARROWEST_TERMINAL = 40
_NARROWEST_PROSE = 24
_CONTINUATION_INDENT = 6
_STYLES = {'bold': '\x1b[1m', 'dim': '\x1b[2m', 'red': '\x1b[31m', 'green': '\x1b[32m', 'yellow': '\x1b[33m'}
_PLAIN = '\x1b[0m'
_ERASE_LINE = '\r\x1b[K'
_BEYOND_PRINTABLE_ASCII = re.compile('[^\x00-\x7e]+')


class OutputClosedError(Exception):
    """The program that reads the output, such as `head` or a pager, has seen enough. That is no failure."""


class Terminal:
    """Prints headings, sentences and tables for a person to read.

    On a terminal, text is wrapped, but never inside a name. When the output is piped, each line stays whole and has no
    colour. Styles are `bold`, `dim`, `red`, `green` and `yellow`.
    """

    def __init__(self, colours: Mapping[str, str] | None = None, emit: Callable[[str], None] | None = None) -> None:
        """`colours` has, for each style, a pattern of what gets it. `emit` takes each line in place of the output."""
        is_terminal = sys.stdout.isatty()
        self._emit = emit or (lambda line: write(f'{line}\n'))
        self._width = max(shutil.get_terminal_size().columns, _NARROWEST_TERMINAL) if is_terminal else None
        self._has_styles = is_terminal and not os.environ.get('NO_COLOR') and os.environ.get('TERM') != 'dumb'
        patterns = '|'.join(f'(?P<{style}>{pattern})' for style, pattern in (colours or {}).items())
        self._coloured = re.compile(patterns) if patterns else None

    def heading(self, line: str) -> None:
        """Print a line in bold."""
        self.line(line, style='bold')

    def line(self, line: str = '', start: str = '', style: str = '') -> None:
        """Print `line` after `start`. If it has to be wrapped, the rest is indented by the width of `start`."""
        line, start = printable(line), printable(start)
        parts = [line]
        if line.strip() and self._width and len(start + line) > self._width:
            room = max(self._width - len(start), 1)
            parts = textwrap.wrap(line, room, break_long_words=False, break_on_hyphens=False)
        for part in parts:
            self._print(start + part, style)
            start = ' ' * len(start)

    def field(self, label: str, *lines: str | None) -> None:
        """Print lines beside one label. Empty lines are left out, and so is the label if there is no other."""
        for line in filter(None, lines):
            self.line(line, label.ljust(_LABEL_WIDTH))
            label = ''

    def columns(self, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Print a table. A header that starts with `>` marks a column that is aligned to the right.

        Text in the last column is wrapped there, or goes on the next line if that is too narrow. A figure stays put.
        """
        cells = [[header.lstrip('>') for header in headers], *([printable(cell) for cell in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        pads = [str.rjust if header.startswith('>') else str.ljust for header in headers]
        for row in cells:
            *first, last = (pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
            start = '  '.join(['', *first, ''])
            if pads[-1] is str.rjust:
                self._print(start + last)
            else:
                self._row(start, last.rstrip())

    def _row(self, start: str, last: str) -> None:
        if self._width and last:
            room = self._width - len(start)
            if len(last) > room and max(_NARROWEST_PROSE, *map(len, last.split())) > room:
                self._print(start)
                is_prose = ' ' in last.strip()
                start = ' ' * (_CONTINUATION_INDENT if is_prose else self._width - len(last))
        self.line(last, start)

    def _print(self, line: str, style: str = '') -> None:
        line = line.rstrip()
        if self._has_styles and style:
            line = _styled(line, style)
        elif self._has_styles and self._coloured:
            line = self._coloured.sub(lambda match: _styled(match[0], str(match.lastgroup)), line)
        self._emit(line)


def _styled(text: str, style: str) -> str:
    return f'{_STYLES[style]}{text}{_PLAIN}'


def print_json(report: object) -> None:
    """Print a report as JSON. Dataclasses and named tuples become objects, and enums become their values.

    The output is printable ASCII. Every other character is escaped, so none can act on a terminal and none is lost.
    """
    text = orjson.dumps(report, default=_as_object, option=orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS).decode()
    if not text.isascii() or '\x7f' in text:
        text = _BEYOND_PRINTABLE_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], text)
    write(f'{text}\n')


def _as_object(value: object) -> object:
    if isinstance(value, tuple) and hasattr(value, '_asdict'):
        return value._asdict()
    raise TypeError(f'{type(value).__name__} has no form in JSON')


def write(text: str) -> None:
    """Write to standard output as it is. A character that the output's encoding lacks becomes a question mark."""
    if not text.isascii() and (encoding := sys.stdout.encoding):
        text = text.encode(encoding, 'replace').decode(encoding)
    with _reporting_failure():
        sys.stdout.write(text)


def flush_output() -> None:
    """Write out what is buffered, so that a failure is reported while the command can still say so."""
    with _reporting_failure():
        sys.stdout.flush()


@contextlib.contextmanager
def _reporting_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Python flushes the output once more as it exits, and would print a traceback when that fails too.
        with open(os.devnull, 'w') as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise OutputClosedError from None
        raise Problem(f'Cannot write the output: {error.strerror}', 'Free some space, or send it elsewhere.') from None


def show_progress(message: str) -> None:
    """Show what is going on in one line of standard error, if that is a terminal. An empty message erases the line."""
    if sys.stderr.isatty():
        print(f'{_ERASE_LINE}{printable(message)}', end='', file=sys.stderr, flush=True)


def print_error(message: str) -> None:
    """Print why the command failed, as one line of standard error."""
    with contextlib.suppress(OSError):  # With standard error gone too, only the exit status can tell.
        print(f'error: {printable(message)}', file=sys.stderr)


def counted(count: int, noun: str) -> str:
    """Give a count with its noun, as in "1 job" and "2 jobs"."""
    return f'{count:,} {noun}' + ('' if count == 1 else 's')
