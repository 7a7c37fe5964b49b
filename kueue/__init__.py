"""A Datadog Agent check for Kueue, and the `kueue-check` commands. docs/architecture.md is the way in."""

from typing import TYPE_CHECKING

from .__about__ import __version__

if TYPE_CHECKING:
    from .check import KueueCheck

__all__ = ['KueueCheck', '__version__']


def __getattr__(name: str) -> object:
    """The check is imported on demand: the base package takes half a second that most commands do not need."""
    if name != 'KueueCheck':
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    from .check import KueueCheck

    return KueueCheck


def __dir__() -> list[str]:
    """The Agent looks for the check among these names."""
    return __all__
