"""How far reporting has got, in terms that any instance can resume from.

Every event and count is derived from a write to a Workload, and the API server can replay writes from a
resourceVersion. So a position need not hold any Workload or event. It names the version and the time up to which all
has been counted and, while events wait in a backlog, the earlier version from which those can be derived again.
"""

import hashlib
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..events import Event

ALL_NAMESPACES = ''  # How stored data names the scope that is None in the code.
_DIGEST_BYTES = 5


class Point(NamedTuple):
    """A moment in the history of the Workloads: a resourceVersion, and a time by which no later one existed."""

    version: int
    time: float


class Origin(NamedTuple):
    """The write, or the list, that a transition was derived from."""

    namespace: str | None  # that of the subscription
    before: Point  # Replaying from here derives the transition again.
    version: int  # that of the Workload's record
    from_list: bool

    def is_covered_by(self, point: Point, happened_at: float) -> bool:
        """Whether an instance that had got as far as `point` has had this transition."""
        if self.version <= point.version:
            return True
        # A list sums up many writes. If they began before the point, only the timestamp tells which side this is on.
        return self.from_list and self.before.version < point.version and happened_at < math.floor(point.time)


class Progress(NamedTuple):
    """How far the Workloads of one subscription have been reported."""

    counted: Point
    announced: Point  # All events up to here have been sent. It is `counted` unless there is a backlog.
    also_sent: tuple[str, ...] = ()  # the digests of the events that were sent from the write or list after that


class Position(NamedTuple):
    """The progress of each subscription, by namespace. `commit` is different for every run that records one."""

    commit: str
    progress: Mapping[str | None, Progress]

    @property
    def time(self) -> float:
        return max((progress.counted.time for progress in self.progress.values()), default=0)

    def to_json(self) -> dict[str, Any]:
        progress = {namespace or ALL_NAMESPACES: each for namespace, each in self.progress.items()}
        return {'commit': self.commit, 'progress': progress}

    @classmethod
    def from_json(cls, stored: Any) -> 'Position':
        """Raises one of `listing.MALFORMED` for anything that `to_json` did not write."""
        progress = {
            namespace or None: Progress(point_from_json(counted), point_from_json(announced), tuple(map(str, sent)))
            for namespace, (counted, announced, sent) in stored['progress'].items()
        }
        return cls(str(stored['commit']), progress)


def point_from_json(stored: Any) -> Point:
    version, time = stored
    if not (isinstance(version, int) and isinstance(time, int | float)):
        raise TypeError('a point is a version and a time')
    return Point(version, time)


def digest(event: Event) -> str:
    """Names an event by its job and its kind, which are the same whichever instance derives it."""
    return hashlib.blake2b(f'{event.uid} {event.kind}'.encode(), digest_size=_DIGEST_BYTES).hexdigest()
