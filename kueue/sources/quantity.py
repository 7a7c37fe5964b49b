"""Kubernetes quantities as whole thousandths, so that running totals never drift."""

import math
from functools import lru_cache

LARGEST = 2**63 - 1  # Kubernetes saturates too, and JSON encoders stop here


@lru_cache(maxsize=4096)
def milli(quantity: str | float) -> int:
    from kubernetes.utils import parse_quantity

    return int(math.ceil(max(-LARGEST, min(parse_quantity(str(quantity)) * 1000, LARGEST))))  # noqa: RUF046
