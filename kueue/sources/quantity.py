"""Kubernetes quantities as whole thousandths, so that running totals never drift."""

import math
from collections.abc import Mapping
from functools import lru_cache
from sys import intern

from ..model.amounts import LARGEST_AMOUNT, MILLI

LARGEST = LARGEST_AMOUNT


@lru_cache(maxsize=4096)
def milli(quantity: str | float) -> int:
    """Parse a quantity such as `500m` or `2Gi`, rounding up. Raises ValueError for anything else."""
    # The package takes long to import, and a check that only scrapes never needs it.
    from kubernetes.utils import parse_quantity

    try:
        return int(math.ceil(max(-LARGEST_AMOUNT, min(parse_quantity(str(quantity)) * MILLI, LARGEST_AMOUNT))))  # noqa: RUF046
    except ArithmeticError:  # Decimal accepts NaN and huge exponents, and fails only when they are used.
        raise ValueError(f'Invalid quantity: {quantity}') from None


def decode_resource_list(raw: Mapping[str, str | float] | None) -> dict[str, int]:
    """Decode a mapping from resource names to quantities."""
    return {intern(resource): milli(quantity) for resource, quantity in raw.items()} if raw else {}
