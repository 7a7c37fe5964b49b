"""Start estimates for waiting jobs. docs/estimates.md describes the method."""

from .results import Estimate, NoEstimate

__all__ = ['Estimate', 'NoEstimate']
