"""Reads the kinds of field that many objects have: timestamps, 32-bit integers and messages."""

from datetime import datetime
from functools import lru_cache

MESSAGE_LIMIT = 4000  # as much as a Datadog event can hold
_LARGEST_INT32 = 2**31 - 1


@lru_cache(maxsize=4096)
def unix_seconds(timestamp: str) -> int:
    return int(datetime.fromisoformat(timestamp).timestamp())


def optional_seconds(timestamp: str | None) -> int | None:
    return unix_seconds(timestamp) if timestamp else None


def int32(value: int | float | str) -> int:
    """Saturate a number that the API's schema would refuse, since JSON encoders raise on one that is absurd."""
    return max(-_LARGEST_INT32 - 1, min(int(value), _LARGEST_INT32))


def kept(message: str | None) -> str:
    """The part of a message that a record keeps. Equal messages share their memory."""
    return _shared((message or '')[:MESSAGE_LIMIT])


@lru_cache(maxsize=1024)  # Python 3.12 would never free a message that was interned.
def _shared(text: str) -> str:
    return str.__str__(text)
