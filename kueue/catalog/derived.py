"""Metrics that the check works out itself."""

from .metric import Metric

DERIVED: tuple[Metric, ...] = ()
