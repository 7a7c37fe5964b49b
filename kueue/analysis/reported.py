"""Amounts as the commands report them: in whole units (cores, bytes, devices), where the model has thousandths."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..model.amounts import MILLI, AmountFields
from ..resources import Suffixes

_suffix = Suffixes()


@dataclass(frozen=True)
class ReportedAmount:
    """So many whole units of one resource. `flavor` is None until Kueue has assigned one."""

    resource: str
    flavor: str | None
    amount: float


def reported_amounts(amounts: Iterable[AmountFields]) -> list[ReportedAmount]:
    """Convert the model's amounts to whole units."""
    return [ReportedAmount(resource, flavor or None, milli / MILLI) for resource, flavor, milli in amounts]


def whole_units(milli: int | None) -> float | None:
    """Convert a figure that may be unknown."""
    return None if milli is None else milli / MILLI


def main_resource(resources: Iterable[str]) -> str | None:
    """Pick the resource that matters most: a GPU if there is one, else another device, else CPU."""
    return min(resources, key=lambda name: (_suffix(name) != 'gpu', '/' not in name, name), default=None)
