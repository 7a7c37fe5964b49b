"""How `queues` and `why` lay out their text. Columns are padded here: rich's tables take seconds for 500 queues."""

import textwrap
from collections.abc import Iterable, Sequence

from ..kube.client import Json
from ..resources import Suffixes
from ..text import duration, printable, quantity
from .output import console, text

_LABEL_WIDTH = 12
_suffix = Suffixes()


class Page:
    """Wraps on a terminal, but never inside a name. When piped, each line stays whole."""

    def __init__(self) -> None:
        self._console = console()
        self._width = max(self._console.width, 40) if self._console.file.isatty() else 0

    def heading(self, line: str) -> None:
        if self._width:
            self._console.print(text(line, 'bold'))
        else:
            self.line(line)

    def line(self, line: str = '', start: str = '') -> None:
        line = printable(line)
        if self._width and len(start + line) > self._width:
            parts = textwrap.wrap(line, self._width - len(start), break_long_words=False, break_on_hyphens=False)
            print(start + f'\n{"":{len(start)}}'.join(parts))
        else:
            print((start + line).rstrip())

    def field(self, label: str, *lines: str) -> None:
        for line in filter(None, lines):
            self.line(line, label.ljust(_LABEL_WIDTH))
            label = ''

    def columns(self, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """A header that starts with `>` marks a right-aligned column. A last cell that does not fit goes below."""
        cells = [[header.lstrip('>') for header in headers], *([printable(cell) for cell in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        pads = [str.rjust if header.startswith('>') else str.ljust for header in headers]
        for row in cells:
            *first, last = (pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
            start, last = '  '.join(['', *first, '']), last.rstrip()
            if self._width and len(start + last) > self._width:
                print(start.rstrip())
                start = ' ' * max(self._width - len(last), 0)
            print((start + last).rstrip())

    def waiting(self, jobs: Iterable[Json]) -> None:
        self.columns(
            ('>#', '>Waited', 'Starts in', 'Cause', 'Asks', 'Job'),
            (
                (
                    str(job['position'] or '-'),
                    duration(job['waited_seconds']),
                    span(job['estimate']) if job['estimate'] else '-',
                    job['cause'],
                    _main_request(job['resources']),
                    short_name(job),
                )
                for job in jobs
            ),
        )


def short_name(job: Json) -> str:
    """One that `why` takes."""
    return f'{job["namespace"]}/{job["owner"]["name"] if job["owner"] else job["workload"]}'


def resources(amounts: Iterable[Json]) -> str:
    return (
        ', '.join(
            f'{quantity(part["resource"], part["amount"])} {part["resource"]}'
            + (f' ({part["flavor"]})' if part['flavor'] else '')
            for part in amounts
        )
        or 'no resources'
    )


def _main_request(amounts: list[Json]) -> str:
    """A GPU if there is one, else another device, else CPU."""
    if not amounts:
        return '-'
    names = [part['resource'] for part in amounts]
    name = min(names, key=lambda name: (_suffix(name) != 'gpu', '/' not in name, name))
    total = sum(part['amount'] for part in amounts if part['resource'] == name)
    return f'{quantity(name, total)} {name.rpartition("/")[2]}'


def span(estimate: Json) -> str:
    """Rounded outwards, to no more digits than an estimate deserves."""
    low, high = estimate['low_seconds'], estimate['high_seconds']
    unit, letter = next(((unit, letter) for unit, letter in _UNITS if high >= 3 * unit), (1, 's'))
    return f'{low // unit}-{max(-(-high // unit), 1)}{letter}'


_UNITS = ((86400, 'd'), (3600, 'h'), (60, 'm'))


def counted(count: int, noun: str) -> str:
    return f'{count:,} {noun}' + ('' if count == 1 else 's')
