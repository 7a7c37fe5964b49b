"""Holds the unfinished jobs of one list of Workloads, and turns each new record into changes and transitions."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ..model.queues import ClusterQueue, Queues
from ..model.workload import Workload
from .continuity import continued
from .index import LocalQueueKey, QueueIndex
from .job import FinishedJob, Job, first_sight
from .relatives import dependencies_first, growth_only, with_variants
from .transitions import Arrival, Transition, advance, deletion
from .write_clock import CLOCK_ERROR_SECONDS, Receipt, WriteClock

# A ClusterQueue's status may go on counting a job for about this long after it has finished.
_STATUS_LAG_SECONDS = 30
_finished_job = lru_cache(maxsize=256)(FinishedJob)  # Equal records then share their memory.


class Change(NamedTuple):
    """A job's record was replaced at `at`. `before` is None for a job that is new, and `after` for one that is gone."""

    before: Workload | None
    after: Workload | None
    at: float
    has_past: bool = True  # False if the job is first seen now, so that its earlier timestamps are not news.


@dataclass
class Updates:
    """All that has happened in a store since its updates were last taken."""

    changes: list[Change] = field(default_factory=list)
    transitions: list[Transition] = field(default_factory=list)
    touched: set[str] = field(default_factory=set)  # the UIDs whose entry in the checkpoint is out of date
    departed: dict[str, Job] = field(default_factory=dict)  # A preemptor may end before its victim's event is worded.


class WorkloadStore:
    """The Workloads of one namespace, or of all. Only one thread at a time may use it.

    A job is a Workload that is not a concurrent-admission variant. Variants are held too, but they only explain their
    parent, and are in no index, change or transition. `queues` is a parameter because the store keeps only facts about
    Workloads. It needs the queues for one thing: the cause that a `pending` transition announces.
    """

    def __init__(self, current_until: float) -> None:
        self._clock = WriteClock(current_until)
        self.index = QueueIndex()
        self.released_to: set[str | None] = set()  # the ClusterQueues to which a job was seen to give quota back
        self._jobs: dict[str, Job] = {}
        self._finished: dict[str, FinishedJob] = {}
        self._variants: dict[str, set[str]] = {}  # by their parent's UID
        # The routes that admissions have shown, for when LocalQueues may not be read.
        self._admitted_to: dict[LocalQueueKey, str] = {}
        self._unreadable: dict[str, bool] = {}  # by UID, whether no record of it has been read since the first list
        self._updates = Updates()

    def __len__(self) -> int:
        return len(self._jobs) + len(self._finished)

    @property
    def current_until(self) -> float:
        """Every write before this time has been applied."""
        return self._clock.current_until

    @property
    def latest_write(self) -> float:
        """The date of the newest write that has been applied."""
        return self._clock.latest_write

    @property
    def jobs(self) -> Mapping[str, Job]:
        """The unfinished Workloads by UID, variants included."""
        return self._jobs

    @property
    def finished(self) -> Mapping[str, FinishedJob]:
        return self._finished

    def workloads(self) -> Iterator[Workload]:
        """The record of each unfinished job."""
        return (job.workload for job in self._jobs.values() if job.workload.parent_uid is None)

    def variants(self, parent_uid: str) -> list[Workload]:
        return [self._jobs[uid].workload for uid in sorted(self._variants.get(parent_uid, ()))]

    def route(self, queues: Queues, namespace: str, local_queue: str | None) -> str | None:
        """The ClusterQueue that a LocalQueue leads to, as the LocalQueue or else an admission through it says."""
        if local_queue is None:
            return None
        return queues.routes.get((namespace, local_queue)) or self._admitted_to.get((namespace, local_queue))

    def take_updates(self) -> Updates:
        updates, self._updates = self._updates, Updates()
        return updates

    def mark_current(self, until: float) -> None:
        """Record that no write from before this time is still on its way."""
        self._clock.current_until = max(self.current_until, until)

    def seed(self, workloads: Iterable[Workload]) -> None:
        """Take in the first list. It makes no updates, because history is not announced."""
        unfinished = []
        for workload in workloads:
            self._learn_route(workload, workload.cluster_queue)
            if workload.finish:
                self._finished[workload.uid] = _finished_job(0, workload.reserved_at is not None)
                if workload.finish.at > self.current_until - _STATUS_LAG_SECONDS:
                    self.released_to.add(workload.cluster_queue)
            else:
                unfinished.append(workload)
        for workload in sorted(unfinished, key=dependencies_first):
            self._put(first_sight(self._completed(workload, None)))
            if old := self._superseded_by(workload):
                self._put(old._replace(workload=old.workload._replace(amounts=()), superseded=True))

    def restore(self, uid: str, job: Job | FinishedJob) -> None:
        """Take in an entry of a checkpoint."""
        if isinstance(job, FinishedJob):
            self._finished[uid] = _finished_job(*job)
        else:
            self._learn_route(job.workload, job.last_cluster_queue)
            self._put(job)

    def apply(self, workload: Workload, receipt: Receipt, queues: Queues) -> None:
        """Take in a new record of a Workload."""
        uid, finish = workload.uid, workload.finish
        after_gap = receipt.after_gap or uid in self._unreadable
        never_read = self._unreadable.pop(uid, False)
        self._learn_route(workload, workload.cluster_queue)
        if finish and uid in self._finished:
            return
        if finish and never_read:  # It may have finished before the first list, and history is not announced.
            self._retire(first_sight(workload))
            return
        job = self._jobs.get(uid)
        workload = self._completed(workload, job)
        if job and workload == job.workload:
            return
        at = self._clock.date(finish.at if finish else self._clock.recent_stamp(workload), receipt)
        # A variant whose parent is deleted without its dependents becomes a job of its own.
        changed_parent = job is not None and job.workload.parent_uid != workload.parent_uid
        if uid in self._finished:
            job = self._revive(workload, at)
        elif never_read or changed_parent:
            self._begin(first_sight(workload), at)
            return
        arrival = Arrival(int(at), int(receipt.written_by) + CLOCK_ERROR_SECONDS, after_gap)
        self._advance(job, workload, arrival, at, queues)
        if workload.replaces or workload.parent_uid:
            self._update_relatives(workload, arrival._replace(after_gap=False), at, queues)

    def apply_deletion(self, uid: str, last: Workload | None, receipt: Receipt, queues: Queues) -> None:
        """Take in a deletion from the watch, with the Workload's last record if that could be read."""
        if last:
            self.apply(last, receipt, queues)
        marked_at = self._clock.recent_stamp(last) if last and last.deleting_at else None
        at = self._clock.date(None, receipt) if marked_at is None else self._clock.date_removal(marked_at, receipt)
        self._remove(uid, at, noticed_at=None)

    def apply_absences(self, listed: Collection[str], listed_at: float) -> None:
        """Remove what a list after a gap no longer has. It was last known to be there when the store was current."""
        known = (*self._jobs, *self._finished, *self._unreadable)
        for uid in [uid for uid in known if uid not in listed]:
            self._remove(uid, self.current_until, noticed_at=int(listed_at))
        self._clock.latest_write = max(self.latest_write, listed_at)

    def note_unreadable(self, uid: str, since_first_list: bool = False) -> None:
        """Let a Workload's last good record stand, and take its next one to come after a gap."""
        self._unreadable.setdefault(uid, since_first_list)

    def forget_routes(self, keep: Collection[LocalQueueKey]) -> None:
        self._admitted_to = {key: name for key, name in self._admitted_to.items() if key in keep}

    def _advance(self, before: Job | None, workload: Workload, arrival: Arrival, at: float, queues: Queues) -> None:
        queue = self._cluster_queue(workload, queues) if workload.wait else None
        job, transitions = advance(before, workload, arrival, queue)
        self._keep(job)
        if workload.parent_uid is None:
            self._note(Change(before.workload if before else None, workload, at))
            self._updates.transitions += transitions

    def _update_relatives(self, workload: Workload, arrival: Arrival, at: float, queues: Queues) -> None:
        """Empty the elastic slice that this Workload takes over from, or let a variant explain its parent's wait."""
        if old := self._superseded_by(workload):
            at = min(workload.reserved_at or at, at)
            emptied = old.workload._replace(amounts=())
            self._advance(old._replace(superseded=True), emptied, arrival._replace(written_at=int(at)), at, queues)
        parent = self._jobs.get(workload.parent_uid) if workload.parent_uid else None
        if parent and parent.workload.wait:
            explained = with_variants(parent.workload, self.variants(parent.workload.uid))
            self._advance(parent, explained, arrival, at, queues)

    def _begin(self, job: Job, at: float) -> None:
        """Follow a job from now on, without announcing how it came to be as it is."""
        workload, replaced = job.workload, self._drop(job.workload.uid)
        self._keep(job)
        before = replaced.workload if replaced and replaced.workload.parent_uid is None else None
        after = workload if workload.parent_uid is None else None
        if before or after:
            self._note(Change(before, after, at, has_past=False))

    def _revive(self, workload: Workload, at: float) -> Job:
        """Follow a job again whose Finished condition is gone, as happens when the scheduler's write races it."""
        finished = self._finished.pop(workload.uid)
        if not finished.was_reserved:  # The write that erased it admitted the job, and that is still to be announced.
            workload = workload._replace(reserved_at=None, admitted_at=None, ready_at=None)
        job = first_sight(workload)._replace(transitions=finished.transitions, announced_finish=True)
        self._begin(job, at)
        return job

    def _keep(self, job: Job) -> None:
        if job.workload.finish:
            self._retire(job)
        else:
            self._put(job)
            self._updates.touched.add(job.workload.uid)

    def _retire(self, job: Job) -> None:
        uid = job.workload.uid
        self._drop(uid)
        self._finished[uid] = _finished_job(job.transitions, job.workload.reserved_at is not None)
        self._updates.touched.add(uid)
        self._updates.departed[uid] = job

    def _remove(self, uid: str, at: float, noticed_at: int | None) -> None:
        self._finished.pop(uid, None)
        self._unreadable.pop(uid, None)
        self._updates.touched.add(uid)
        if (job := self._drop(uid)) is None:
            return
        self._updates.departed[uid] = job
        if job.workload.parent_uid is None:
            self._note(Change(job.workload, None, at))
            if transition := deletion(job, int(at), noticed_at):
                self._updates.transitions.append(transition)

    def _note(self, change: Change) -> None:
        self._updates.changes.append(change)
        before, after = change.before, change.after
        if before and before.holds_quota and not (after and after.holds_quota and after.amounts == before.amounts):
            self.released_to.add(before.cluster_queue)

    def _put(self, job: Job) -> None:
        workload = job.workload
        if workload.uid in self._jobs:
            self._drop(workload.uid)
        self._jobs[workload.uid] = job
        if workload.parent_uid:
            self._variants.setdefault(workload.parent_uid, set()).add(workload.uid)
        else:
            self.index.add(workload)

    def _drop(self, uid: str) -> Job | None:
        job = self._jobs.pop(uid, None)
        if job and (parent_uid := job.workload.parent_uid):
            self._variants[parent_uid].discard(uid)
            if not self._variants[parent_uid]:
                del self._variants[parent_uid]
        elif job:
            self.index.remove(job.workload)
        return job

    def _learn_route(self, workload: Workload, cluster_queue: str | None) -> None:
        if cluster_queue:
            self._admitted_to[workload.namespace, workload.local_queue] = cluster_queue

    def _cluster_queue(self, workload: Workload, queues: Queues) -> ClusterQueue | None:
        name = self.route(queues, workload.namespace, workload.local_queue)
        return queues.cluster_queues.get(name) if name else None

    def _completed(self, workload: Workload, job: Job | None) -> Workload:
        """Add to a record what only its past and its relatives can tell."""
        workload = continued(job.workload if job else None, workload)
        if job and job.superseded:
            workload = workload._replace(amounts=())
        if workload.replaces and workload.wait and workload.reserved_at is None and (old := self._old_slice(workload)):
            workload = growth_only(workload, old)
        return with_variants(workload, self.variants(workload.uid)) if workload.uid in self._variants else workload

    def _old_slice(self, workload: Workload) -> Workload | None:
        cluster_queue = self._admitted_to.get((workload.namespace, workload.local_queue))
        wanted = workload.namespace, workload.replaces
        return next((old for old in self.index.holders(cluster_queue) if (old.namespace, old.name) == wanted), None)

    def _superseded_by(self, workload: Workload) -> Job | None:
        """The elastic slice whose quota this one has taken over. For a moment Kueue shows both as admitted."""
        old = self._old_slice(workload) if workload.replaces and workload.reserved_at is not None else None
        return self._jobs[old.uid] if old and old.amounts else None
