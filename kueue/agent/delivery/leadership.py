"""Decides by Kueue's own election whether this instance reports on Workloads. The Lease mostly makes that needless."""

from enum import Enum, auto

REMEMBER_SECONDS = 300


class Role(Enum):
    """What the Kueue replica that answered is doing."""

    LEADER = auto()
    FOLLOWER = auto()
    UNKNOWN = auto()


class Leadership:
    """The role of this instance's replica, which is remembered for a while when the metrics page cannot be read."""

    def __init__(self) -> None:
        self.role = Role.UNKNOWN
        self._seen_at = 0.0

    def note(self, role_on_page: Role, now: float) -> None:
        if role_on_page is not Role.UNKNOWN:
            self.role, self._seen_at = role_on_page, now
        elif now - self._seen_at > REMEMBER_SECONDS:
            self.role = Role.UNKNOWN
