"""Dates the writes to Workloads, whose timestamps may be missing, left over from an earlier write, or in the future."""

from typing import NamedTuple

from ..model.workload import Workload

CLOCK_ERROR_SECONDS = 2  # Timestamps are whole seconds, and the cluster's clock is known to about one.


class Receipt(NamedTuple):
    """When and how a record reached the check."""

    now: float  # the cluster's time when the record is applied, which no honest timestamp can be later than
    arrived_at: float | None = None  # None if the record is history, whose arrival says nothing about its age
    after_gap: bool = False

    @property
    def written_by(self) -> float:
        """The latest time at which the record can have been written."""
        return self.arrived_at or self.now


class WriteClock:
    """How far the writes of one store have got. They must be dated in the order in which they were made."""

    def __init__(self, current_until: float) -> None:
        self.current_until = self.latest_write = current_until
        self._newest_stamp: tuple[int, float | None] = 0, None  # of any write, with the time at which it arrived

    def recent_stamp(self, workload: Workload) -> int | None:
        """Kubernetes does not stamp every write, so a stamp from before the store was current is an earlier write's."""
        stamp = max(workload.written_at or 0, workload.deleting_at or 0)
        return stamp if stamp and stamp >= self.current_until - CLOCK_ERROR_SECONDS else None

    def date(self, stamp: int | None, receipt: Receipt) -> float:
        """Date a write by its timestamp, or by its arrival if the timestamp is missing or lies in the future."""
        written_by = receipt.written_by
        if stamp is not None and stamp <= written_by + CLOCK_ERROR_SECONDS:
            at: float = stamp
            if stamp > self._newest_stamp[0]:
                self._newest_stamp = stamp, receipt.arrived_at
        else:
            at = receipt.arrived_at or self.latest_write
        self.latest_write = max(self.latest_write, min(at, written_by))
        return at

    def date_removal(self, marked_at: int, receipt: Receipt) -> float:
        """A finalizer keeps a Workload beyond its deletionTimestamp, and nothing stamps the removal itself.

        Writes arrive in order, so it came after the newest stamped one, by as much as it arrived after that.
        """
        at = self.date(marked_at, receipt)
        stamp, its_arrival = self._newest_stamp
        later_by = receipt.arrived_at - its_arrival if receipt.arrived_at and its_arrival else 0
        return max(at, min(stamp + later_by, receipt.written_by))
