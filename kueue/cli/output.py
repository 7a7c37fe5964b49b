"""Printing. Names and messages from the cluster are text: never markup, never terminal controls."""

import sys
from collections.abc import Iterable

import orjson
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..text import printable


def console(stderr: bool = False) -> Console:
    """When piped, lines are left whole for grep."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 200)


def text(value: object, style: str = '') -> Text:
    return Text(printable(str(value)), style=style)


def table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    """A header that starts with `>` marks a right-aligned column."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        result.add_column(header.lstrip('>'), justify='right' if header.startswith('>') else 'left', overflow='fold')
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return result


def print_json(value: object) -> None:
    print(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode())
