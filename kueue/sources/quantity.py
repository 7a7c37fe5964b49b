"""Kubernetes quantities as whole thousandths, so that running totals never drift."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from sys import intern

from ..model.amounts import LARGEST_AMOUNT, MILLI

_SCALES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(('n', 'u', 'm', '', *'kMGTPE'), -3)},
    **{f'{prefix}i': Fraction(1024) ** power for power, prefix in enumerate('KMGTPE', 1)},
}
# The exponent's length is bounded so that no quantity takes long to work out.
_QUANTITY = re.compile(r'([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3}$)?)([numkMGTPE]?|[KMGTPE]i)', re.ASCII)


@lru_cache(maxsize=4096, typed=True)
def milli(quantity: str | float) -> int:
    """Parse a quantity such as `500m` or `2Gi`, rounding up. Raises ValueError for anything else.

    The `kubernetes` package has a parser, but importing it takes longer than a whole command should.
    """
    parts = _QUANTITY.fullmatch(str(quantity).strip())
    if parts is None:
        raise ValueError(f'{quantity!r} is not a Kubernetes quantity')
    amount = math.ceil(Fraction(parts[1]) * _SCALES[parts[2]] * MILLI)
    return max(-LARGEST_AMOUNT, min(amount, LARGEST_AMOUNT))


def decode_resource_list(raw: Mapping[str, str | float] | None) -> dict[str, int]:
    """Decode a mapping from resource names to quantities."""
    return {intern(resource): milli(quantity) for resource, quantity in raw.items()} if raw else {}
