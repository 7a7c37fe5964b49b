"""A Workload as the rest of the check knows it."""

from typing import NamedTuple

# (resource, flavor, thousandths). The flavor is empty until one is assigned.
Amounts = tuple[tuple[str, str, int], ...]


class Workload(NamedTuple):
    """Times are Unix seconds by the cluster's clock; that of a condition is 0 unless the condition is True.

    The checkpoint stores these fields by position: changing them changes its format.
    """

    uid: str
    namespace: str
    name: str
    queue: str  # the LocalQueue
    created: int
    written: int = 0  # the last write of any kind, 0 if unknown
    status_written: int = 0  # the last flip of a condition, which only Kueue's leader makes
    deleting: int = 0
    priority: int | None = None
    priority_class: str = ''
    owner_kind: str = ''
    owner_name: str = ''

    amounts: Amounts = ()  # held while `reserved`, else asked for; kept once finished
    cluster_queue: str = ''  # only while Kueue shows an admission
    reserved: int = 0
    admitted: int = 0
    ready: int = 0
    reports_readiness: bool = False
    past_run: int = 0  # seconds of earlier admissions

    cause: str = ''  # of the current wait; empty when not waiting
    waiting_since: int = 0  # start of the current wait, or of the one before this reservation; 0 if unknown
    pending_reason: str = ''
    pending_message: str = ''

    evicted: int = 0
    recovered: int = 0  # when Evicted last turned False again
    eviction_reason: str = ''  # Kueue erases both reasons on recovery, but keeps the message
    preemption_reason: str = ''
    eviction_message: str = ''
    evictions: tuple[tuple[str, int], ...] = ()  # so far, by reason; Kueue counts them from v0.12

    finished: int = 0
    outcome: str = ''
    finish_reason: str = ''
    finish_message: str = ''

    parent: str = ''  # the UID of the Workload that this is a concurrent-admission variant of
    replaces: str = ''  # the name of the elastic slice that this one grows from
    billed: bool = True  # false on a MultiKueue worker: the manager's Workload is the job

    @property
    def phase(self) -> str:
        """Of the quota that it holds; empty if it holds none."""
        if self.finished or not self.reserved:
            return ''
        if not self.admitted:
            return 'reserved'
        if not self.reports_readiness:
            return 'admitted'
        return 'running' if self.ready else 'starting'
