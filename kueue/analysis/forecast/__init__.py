"""Start estimates for waiting jobs. docs/estimates.md describes the method, and `forecast.py` is the place to start."""

from .forecast import Forecast
from .results import Estimate, NoEstimate

__all__ = ['Estimate', 'Forecast', 'NoEstimate']
