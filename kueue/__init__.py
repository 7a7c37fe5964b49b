from .__about__ import __version__
from .check import KueueCheck

__all__ = ['KueueCheck', '__version__']
