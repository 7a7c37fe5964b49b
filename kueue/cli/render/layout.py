"""The pieces of text that several commands share: lists of resources, ranges of time, and the branches of a tree."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from ...analysis.reported import ReportedAmount, main_resource
from ...text import quantity
from .output import Terminal

T = TypeVar('T')

_TIME_UNITS = ((86400, 'd'), (3600, 'h'), (60, 'm'))
_FEWEST_OF_A_UNIT = 3  # Below this, rounding outwards would widen a range too much, so the next smaller unit is used.


def list_amounts(amounts: Iterable[ReportedAmount]) -> str:
    """Name every amount, as in "2 cpu, 8 nvidia.com/gpu (h100)"."""
    parts = [
        f'{quantity(part.resource, part.amount)} {part.resource}' + (f' ({part.flavor})' if part.flavor else '')
        for part in amounts
    ]
    return ', '.join(parts) or 'no resources'


def main_amount(amounts: Sequence[ReportedAmount]) -> str:
    """Name only the resource that matters most, shortly enough for a table, as in "8 gpu"."""
    resource = main_resource(part.resource for part in amounts)
    if resource is None:
        return '-'
    total = sum(part.amount for part in amounts if part.resource == resource)
    return f'{quantity(resource, total)} {resource.rpartition("/")[2]}'


def time_range(low_seconds: float, high_seconds: float) -> str:
    """Give a range such as "4-11m". It is rounded outwards, to no more digits than an estimate deserves."""
    large_enough = ((unit, letter) for unit, letter in _TIME_UNITS if high_seconds >= _FEWEST_OF_A_UNIT * unit)
    unit, letter = next(large_enough, (1, 's'))
    return f'{math.floor(low_seconds / unit)}-{max(math.ceil(high_seconds / unit), 1)}{letter}'


def walk_tree(root: T, children_of: Callable[[T], Sequence[T]]) -> Iterator[tuple[str, T]]:
    """Yield each node of a tree from the top down, with the branch lines that go before its name."""
    to_visit = [('', '', root)]
    while to_visit:
        branch, indent, node = to_visit.pop()
        yield branch, node
        for from_last, child in enumerate(reversed(children_of(node))):
            to_visit.append(
                (f'{indent}├─ ', f'{indent}│  ', child) if from_last else (f'{indent}└─ ', f'{indent}   ', child)
            )


def show_notes(page: Terminal, notes: Sequence[str]) -> None:
    """Print the sentences that end an answer, after an empty line."""
    for line in ['', *notes] if notes else ():
        page.line(line)
