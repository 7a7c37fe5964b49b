"""Amounts of resources. They are whole thousandths (millicores, for CPU), so that running totals never drift."""

from collections.abc import Iterable
from functools import lru_cache
from sys import intern
from typing import NamedTuple

MILLI = 1000  # thousandths in one core, byte or device
LARGEST_AMOUNT = 2**63 - 1  # Kubernetes saturates here too, and JSON encoders go no further.


class Amount(NamedTuple):
    """So much of one resource. `flavor` is None until Kueue has assigned one."""

    resource: str
    flavor: str | None
    milli: int


Amounts = tuple[Amount, ...]
AmountFields = tuple[str, str | None, int]


def summed(parts: Iterable[AmountFields]) -> Amounts:
    """Add up the parts of each resource and flavor. The result is sorted, and leaves out what is not above zero."""
    return _summed(tuple(parts))


def without_flavors(amounts: Iterable[Amount]) -> Amounts:
    """Add up the amounts of each resource, whatever their flavor."""
    return summed((resource, None, milli) for resource, _, milli in amounts)


@lru_cache(maxsize=4096)  # Jobs come in few shapes, and equal ones then share their memory.
def _summed(parts: tuple[AmountFields, ...]) -> Amounts:
    totals: dict[tuple[str, str], int] = {}
    for resource, flavor, milli in parts:
        key = intern(resource), intern(flavor or '')
        totals[key] = totals.get(key, 0) + milli
    return tuple(
        Amount(resource, flavor or None, min(int(milli), LARGEST_AMOUNT))
        for (resource, flavor), milli in sorted(totals.items())
        if milli > 0
    )
