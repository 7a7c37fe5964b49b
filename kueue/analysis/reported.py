"""Amounts as the commands report them: in whole units (cores, bytes, devices), where the model has thousandths."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..model.amounts import MILLI, AmountFields


@dataclass(frozen=True)
class ReportedAmount:
    """So many whole units of one resource. `flavor` is None until Kueue has assigned one."""

    resource: str
    flavor: str | None
    amount: float


def reported_amounts(amounts: Iterable[AmountFields]) -> list[ReportedAmount]:
    """Convert the model's amounts to whole units."""
    return [ReportedAmount(resource, flavor or None, milli / MILLI) for resource, flavor, milli in amounts]
