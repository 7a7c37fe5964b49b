"""The lines of waiting jobs that a new job would join, and that changed queues would set in motion."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from ...model.causes import Cause
from ...model.queues import ClusterQueue, QueueKind
from ...model.stated_cause import stated_cause
from ...model.workload import Workload
from ..admission.model import AdmissionModel
from ..admission.obstacles import NamespaceNotSelected
from ..order import in_order, queued_at
from ..quota.tree import CohortTree
from ..twins import Twins
from ..waits import WaitAnalysis, WaitingJob
from .cycles import Contender, Cycles

# A search for victims looks at every job that runs in the tree. This bounds all searches of a play to about a second.
CANDIDATES_PER_PLAY = 500_000

_UNDECIDED = frozenset({Cause.NOT_EVALUATED, Cause.WAITING_FOR_PREEMPTION})
_ABOUT_QUEUES = frozenset({Cause.QUEUE_MISSING, Cause.QUEUE_INACTIVE})
_ABOUT_NODES = frozenset({Cause.TOPOLOGY, Cause.EXCEEDS_TOPOLOGY})


class Lines:
    """Builds each ClusterQueue's line once, and plays them.

    A job that Kueue has refused stays where it is, unless it fits by now or its queue is one of the `changed` ones.
    """

    def __init__(self, model: AdmissionModel, changed: Collection[str]) -> None:
        self._model, self._view, self._changed = model, model.view, changed
        self.is_cut_short = False  # Some play had to leave out preemptions by waiting jobs.
        self._waits = WaitAnalysis(model)
        self._lines: dict[str, list[Contender]] = {}

    def play(self, tree: CohortTree, newcomer: Contender | None = None) -> Cycles:
        """Play the lines of a tree. A newcomer takes the place of a waiting Workload that has its UID."""
        lines = {name: self._line(name) for name in tree.cluster_queues}
        if newcomer:
            for name, line in lines.items():
                if any(each.workload.uid == newcomer.workload.uid for each in line):
                    lines[name] = [each for each in line if each.workload.uid != newcomer.workload.uid]
            own = newcomer.cluster_queue
            lines[own] = self._ordered(own, [*lines[own], newcomer])
        state = self._model.state(tree.cluster_queues[0])
        running = sum(len(self._view.holding(name)) for name in tree.cluster_queues)
        searches = CANDIDATES_PER_PLAY // max(running + sum(map(len, lines.values())), 1)
        cycles = Cycles(state, self._view.now, self._view.queues.fair_sharing, searches, newcomer)
        cycles.run(lines)
        self.is_cut_short |= cycles.is_cut_short
        return cycles

    def _line(self, name: str) -> list[Contender]:
        if name not in self._lines:
            self._lines[name] = self._ordered(name, self._contenders(name))
        return self._lines[name]

    def _ordered(self, name: str, contenders: Iterable[Contender]) -> list[Contender]:
        queues = self._view.queues
        by_uid = {each.workload.uid: each for each in contenders}
        by_usage_of = queues.local_queues if queues.cluster_queues[name].orders_by_usage else None
        return [by_uid[job.uid] for job in in_order((each.workload for each in by_uid.values()), None, by_usage_of)]

    def _contenders(self, name: str) -> Iterator[Contender]:
        """Yield the jobs that may start, and under StrictFIFO also those that only stand in the way."""
        queue, is_changed = self._view.queues.cluster_queues[name], name in self._changed
        if not (is_changed or queue.strict_fifo) and self._all_still_lack_quota(queue):
            return
        waits = self._waits.of(name)
        back_in_line = [job for job in waits.aside if is_changed and self._only_lacked_its_queue(job)]
        for job in (*waits.line, *back_in_line):
            stated = stated_cause(job.spoken_for, queue)
            is_refused = self._stays_refused(job, stated) if is_changed else not (job.fits_now or stated in _UNDECIDED)
            if is_refused and not queue.strict_fifo:
                continue
            request = self._waits.request_of(job)
            if is_changed:
                request = request._replace(ruled_out=frozenset())
            demand = self._model.demand(request)
            # A namespace that the queue does not select is the one failure that lets others pass under StrictFIFO.
            if demand or not isinstance(self._model.judge(request, preempt=False).obstacle, NamespaceNotSelected):
                yield Contender(
                    job.workload, name, demand, request.priority, queued_at(job.workload), queue.strict_fifo, is_refused
                )

    def _all_still_lack_quota(self, queue: ClusterQueue) -> bool:
        """Say whether Kueue has refused every waiting job, and each plainly needs more than the queue can get.

        That is the usual state of a long line, and it spares judging thousands of jobs one by one.
        """
        queued = self._view.queued(queue.name)
        available: defaultdict[str, float] = defaultdict(float)
        for (resource, _), figures in self._model.quota.of_queue(queue.name).items() if queued else ():
            available[resource] += math.inf if figures.available is None else figures.available
        twins = Twins(queued)

        def lacks_quota(job: Workload | None) -> bool:
            if job is None or stated_cause(job, queue) in _UNDECIDED or any(part.min_count for part in job.pod_sets):
                return False
            return any(milli > available.get(resource, math.inf) for resource, _, milli in job.amounts)

        return all(lacks_quota(job if job.wait and job.wait.from_flavors else twins.evaluated(job)) for job in queued)

    def _only_lacked_its_queue(self, job: WaitingJob) -> bool:
        local_queue = self._view.queues.local_queues.get((job.workload.namespace, job.workload.local_queue or ''))
        is_open = local_queue is not None and local_queue.stop_policy is None
        return is_open and job.cause in _ABOUT_QUEUES and not job.workload.holds_quota

    def _stays_refused(self, job: WaitingJob, stated: Cause | None) -> bool:
        """Say whether Kueue refused the job for a reason that the model cannot see, and so cannot see go away."""
        if stated is Cause.INVALID_REQUEST:
            return not (job.workload.wait and job.workload.wait.wrong_namespace)
        if stated is Cause.NO_MATCHING_FLAVOR:
            return QueueKind.FLAVORS in self._view.queues.unread
        return stated in _ABOUT_NODES and self._view.nodes is None
