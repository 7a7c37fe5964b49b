"""Printing. Names and messages from the cluster are text: never markup, never terminal controls."""

import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence

import orjson
from rich.console import Console
from rich.text import Text

from ...text import printable

_LABEL_WIDTH = 12
_NARROWEST_PROSE = 24


class Terminal:
    """Wraps on a terminal, but never inside a name. When piped, each line stays whole.

    Columns are padded here: rich's tables take seconds for 500 queues.
    """

    def __init__(self, colours: Mapping[str, str] | None = None) -> None:
        """`colours` has a pattern for each colour."""
        self._console, self._colours = Console(), colours or {}
        self._width = max(self._console.width, 40) if sys.stdout.isatty() else 0

    def heading(self, line: str) -> None:
        self.line(line, style='bold')

    def line(self, line: str = '', start: str = '', style: str = '') -> None:
        line = printable(line)
        if line and self._width and len(start + line) > self._width:
            parts = textwrap.wrap(line, self._width - len(start), break_long_words=False, break_on_hyphens=False)
            line = f'\n{"":{len(start)}}'.join(parts)
        self._print(start + line, style)

    def field(self, label: str, *lines: str) -> None:
        for line in filter(None, lines):
            self.line(line, label.ljust(_LABEL_WIDTH))
            label = ''

    def columns(self, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """A header that starts with `>` marks a right-aligned column. A last cell that does not fit is wrapped, or
        goes below."""
        cells = [[header.lstrip('>') for header in headers], *([printable(cell) for cell in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        pads = [str.rjust if header.startswith('>') else str.ljust for header in headers]
        for row in cells:
            *first, last = (pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
            start, last = '  '.join(['', *first, '']), last.rstrip()
            room = self._width - len(start)
            if self._width and last and len(last) > room and max(_NARROWEST_PROSE, *map(len, last.split())) > room:
                self._print(start)
                start = ' ' * (6 if ' ' in last else self._width - len(last))
            self.line(last, start)

    def _print(self, line: str, style: str = '') -> None:
        if self._width and (style or self._colours):
            styled = Text(line.rstrip(), style)
            for colour, pattern in self._colours.items():
                styled.highlight_regex(pattern, colour)
            self._console.print(styled, soft_wrap=True)
        else:
            print(line.rstrip())


def print_json(value: object) -> None:
    print(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode())


def counted(count: int, noun: str) -> str:
    return f'{count:,} {noun}' + ('' if count == 1 else 's')
