"""How `queues` and `why` word a job, its resources and its estimate."""

from collections.abc import Iterable

from ...kube.client import Json
from ...resources import Suffixes
from ...text import duration, quantity
from .output import Terminal

_UNITS = ((86400, 'd'), (3600, 'h'), (60, 'm'))
_suffix = Suffixes()


def show_waiting(page: Terminal, jobs: Iterable[Json]) -> None:
    page.columns(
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
