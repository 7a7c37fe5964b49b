"""Kubernetes quantities as whole thousandths, so that running totals never drift."""

import math
from functools import lru_cache


@lru_cache(maxsize=4096)
def milli(quantity: str | float) -> int:
    from kubernetes.utils import parse_quantity

    return int(math.ceil(parse_quantity(str(quantity)) * 1000))  # noqa: RUF046
