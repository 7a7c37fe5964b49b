"""What a reflector hands to its reader: lists, single writes and bookmarks, in the order in which they happened."""

from collections.abc import Collection
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar

T = TypeVar('T')


class Mode(StrEnum):
    """How a reflector is following its collection."""

    STARTING = 'starting'
    WATCH = 'watch'
    LIST = 'list'  # It lists on each run, because it may not watch or its watches keep failing.
    DOWN = 'down'


class Listed(NamedTuple, Generic[T]):
    """A complete list. An object may have changed several times since the update before it."""

    version: str
    at: float
    uids: Collection[str]
    changed: list[T]
    malformed: dict[str, str]  # The "namespace/name" of each, by UID.
    exact: bool = False  # It shows the past version that was asked for, and not the cluster as of `at`.


class Changed(NamedTuple, Generic[T]):
    """One write, with none left out since the update before it."""

    version: str
    at: float | None  # When it arrived, or None if it arrived too late for that to date it.
    uid: str
    item: T | None  # None if the object is malformed.
    name: str
    deleted: bool
    added: bool = False


class Bookmark(NamedTuple):
    """The server's word that nothing else in the collection was written up to this version."""

    version: str
