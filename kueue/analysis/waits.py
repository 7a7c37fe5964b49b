"""The true cause of each waiting job, what it asks for, and whether it would fit now.

Kueue's word wins where it has spoken, and the admission model answers where it has not. Everything is derived from the
view, so a cause never depends on the order in which objects were read.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..model.amounts import Amounts, summed
from ..model.causes import NEVER_CLEARS, QUEUED, Cause
from ..model.pod_sets import PodSet
from ..model.queues import ClusterQueue
from ..model.stated_cause import ruled_out_flavors, stated_cause
from ..model.workload import Workload
from .admission import obstacles
from .admission.model import AdmissionModel
from .admission.verdict import AdmissionRequest, MissingInput
from .cause_rules import cause_of_obstacle, fits_now, weigh
from .contention import Candidate, Contention
from .order import Positions, in_order
from .quota.tree import CohortTree
from .twins import Twins

_IN_LINE = QUEUED | NEVER_CLEARS


class WaitingJob(NamedTuple):
    """A waiting Workload and the judgement on it.

    `spoken_for` is the Workload whose message applies: this one, or the twin that Kueue evaluated in its place.
    `fits_now` takes the job alone, as if it were at the head of its queue.
    """

    workload: Workload
    cause: Cause
    amounts: Amounts
    fits_now: bool
    spoken_for: Workload

    @property
    def ruled_out(self) -> frozenset[str]:
        """The flavors that Kueue has said the job can never use."""
        return ruled_out_flavors(self.spoken_for)

    @property
    def message(self) -> str:
        return self.spoken_for.wait.message if self.spoken_for.wait else ''


@dataclass(frozen=True)
class QueueWaits:
    """The waiting jobs of one ClusterQueue."""

    line: list[WaitingJob]  # Those that Kueue's scheduler tries, first in line first.
    aside: list[WaitingJob]  # Those that wait for something else, longest wait first.
    fitting: int | None  # How many fit now. It is None where Cohorts that could not be read might change that.
    head: WaitingJob | None  # Under StrictFIFO, the job that no other may pass.
    blocker: WaitingJob | None  # Under StrictFIFO, the first job that can never start, and so stops all behind it.

    @property
    def jobs(self) -> list[WaitingJob]:
        return self.line + self.aside


class _Judgement(NamedTuple):
    """What holds for all jobs of one shape about which Kueue has said the same."""

    cause: Cause
    amounts: Amounts
    twin: Workload | None
    fits_now: bool = False
    needs_cohorts: bool = False
    keeps_head: bool = True


class WaitAnalysis:
    """Judges the waiting jobs of one view. The model is asked once for each shape of job, and results are kept."""

    def __init__(self, model: AdmissionModel) -> None:
        self.model, self._view = model, model.view
        self._results: dict[str | None, QueueWaits] = {}
        self._taken_alone: dict[str | None, QueueWaits] = {}
        self._contention: dict[CohortTree, Contention] = {}

    def of(self, cluster_queue: str | None, positions: Positions | None = None) -> QueueWaits:
        """Judge one ClusterQueue, in Kueue's own order if given. None is for jobs whose ClusterQueue is unknown."""
        if positions:
            return self._with_contention(cluster_queue, self._work_out(cluster_queue, positions))
        if cluster_queue not in self._results:
            self._results[cluster_queue] = self._with_contention(cluster_queue, self._alone(cluster_queue))
        return self._results[cluster_queue]

    def request_of(self, job: WaitingJob) -> AdmissionRequest:
        """Return the question to put to the model about a job, with all that Kueue has said about it or its twin."""
        return self._request(job.workload, job.spoken_for)

    def _alone(self, name: str | None) -> QueueWaits:
        if name not in self._taken_alone:
            self._taken_alone[name] = self._work_out(name, None)
        return self._taken_alone[name]

    def _with_contention(self, name: str | None, waits: QueueWaits) -> QueueWaits:
        """Give a cause to the unevaluated jobs that fit now, but that were parked or will lose to other jobs."""
        tree = self.model.quota.tree_of(name) if name and waits.fitting != 0 else None
        if not tree or not any(job.fits_now and job.cause is Cause.NOT_EVALUATED for job in waits.line):
            return waits
        if tree not in self._contention:
            lines = [self._candidates(each) for each in sorted(tree.cluster_queues)]
            self._contention[tree] = Contention(self.model, tree, lines)
        contention = self._contention[tree]

        def settled(job: WaitingJob) -> WaitingJob:
            if job.cause is not Cause.NOT_EVALUATED or not job.fits_now:
                return job
            if obstacle := contention.outrun.get(job.workload.uid):
                return job._replace(cause=cause_of_obstacle(obstacle))
            # As with a refusal that Kueue has written down, this one stands until Kueue tries the job again.
            return job._replace(cause=Cause.WAITING_FOR_QUOTA) if contention.was_passed_over(job.workload) else job

        return replace(waits, line=list(map(settled, waits.line)), head=waits.head and settled(waits.head))

    def _candidates(self, name: str) -> list[Candidate]:
        fitting = (job for job in self._alone(name).line if job.fits_now and job.cause is not Cause.BLOCKED_BY_HEAD)
        return [Candidate(job.workload.uid, self.request_of(job)) for job in fitting]

    def _work_out(self, name: str | None, positions: Positions | None) -> QueueWaits:
        queues = self._view.queues
        queue = queues.cluster_queues.get(name) if name else None
        strict = bool(queue and queue.strict_fifo)
        by_usage_of = queues.local_queues if queue and queue.orders_by_usage else None
        ordered = in_order(self._view.waiting(name), positions, by_usage_of)
        twins = Twins(ordered)
        judgements: dict[Hashable, _Judgement] = {}
        line, aside, head, blocker = [], [], None, None
        for workload in ordered:
            key = _all_that_matters(workload)
            judged = judgements.get(key) or judgements.setdefault(key, self._judge(workload, queue, twins))
            cause = Cause.BLOCKED_BY_HEAD if head and judged.fits_now else judged.cause
            job = WaitingJob(workload, cause, judged.amounts, judged.fits_now, judged.twin or workload)
            if cause not in _IN_LINE or not _is_queued(workload):
                aside.append(job)
                continue
            line.append(job)
            if strict and judged.keeps_head:
                head = head or job
                blocker = blocker or (job if cause in NEVER_CLEARS else None)
        aside.sort(key=lambda job: (job.workload.state_since or 0, job.workload.name))
        unknown = any(judged.needs_cohorts for judged in judgements.values())
        return QueueWaits(line, aside, None if unknown else sum([job.fits_now for job in line]), head, blocker)

    def _judge(self, workload: Workload, queue: ClusterQueue | None, twins: Twins) -> _Judgement:
        wait, stated = workload.wait, stated_cause(workload, queue)
        assert wait
        assert stated
        amounts = self._amounts(workload, twins.evaluated(workload))
        if stated not in _IN_LINE or stated is Cause.INVALID_REQUEST or not _is_queued(workload):
            return _Judgement(stated, amounts, None, keeps_head=not wait.wrong_namespace)
        twin = None if wait.from_flavors or stated is Cause.WAITING_FOR_PREEMPTION else twins.evaluated(workload)
        if twin:
            stated = stated_cause(twin, queue) or stated
            # The twin's preemptions make room for the twin alone.
            stated = Cause.WAITING_FOR_QUOTA if stated is Cause.WAITING_FOR_PREEMPTION else stated
        if queue is None:
            return _Judgement(stated, amounts, twin)
        spoken_for = twin or workload
        request = self._request(workload, spoken_for)
        if stated is Cause.WAITING_FOR_QUOTA and self.model.plainly_waits_for_quota(request):
            return _Judgement(stated, amounts, twin)
        verdict = self.model.judge(request, preempt=False)
        cause = weigh(stated, spoken_for, verdict, queue)
        refused = stated is not Cause.NOT_EVALUATED
        return _Judgement(
            cause,
            amounts,
            twin,
            fits_now=cause in QUEUED and fits_now(cause if cause is Cause.TOPOLOGY else stated, verdict),
            needs_cohorts=not refused and MissingInput.COHORTS in verdict.missing,
            keeps_head=not isinstance(verdict.obstacle, obstacles.NamespaceNotSelected),
        )

    def _amounts(self, workload: Workload, twin: Workload | None) -> Amounts:
        """Return what the job costs in quota. Its pod templates show neither device claims nor transformations."""
        if not workload.amounts_from_template or workload.replaces:
            return workload.amounts
        if twin and not twin.amounts_from_template:
            return twin.amounts
        pod_sets = self._priced(workload, workload)
        if all(part.charged is None for part in pod_sets):
            return workload.amounts
        each = ((part.needed, part.requests if part.charged is None else part.charged) for part in pod_sets)
        return summed((resource, None, milli * pods) for pods, amounts in each for resource, _, milli in amounts)

    def _priced(self, workload: Workload, spoken_for: Workload) -> tuple[PodSet, ...]:
        """Return the job's pod sets with Kueue's charges: its own, its twin's, or those that other jobs show."""
        for job in (workload, spoken_for):
            if not job.amounts_from_template:
                return job.pod_sets
        return self.model.new_request(workload.namespace, workload.local_queue or '', workload.pod_sets).pod_sets

    def _request(self, workload: Workload, spoken_for: Workload) -> AdmissionRequest:
        pod_sets = self._priced(workload, spoken_for)
        if workload.replaces:  # An elastic job keeps the pods that it has, and waits only for the rest.
            held = self._view.holding(self._view.cluster_queue_of(workload))
            old = [job for job in held if (job.namespace, job.name) == (workload.namespace, workload.replaces)]
            kept = {part.name: part.needed for job in old for part in job.pod_sets}
            pod_sets = tuple(part._replace(reclaimed=part.reclaimed + kept.get(part.name, 0)) for part in pod_sets)
        return self.model.request_of(workload, ruled_out_flavors(spoken_for))._replace(pod_sets=pod_sets)


def _is_queued(workload: Workload) -> bool:
    return workload.reserved_at is None and not (workload.wait and workload.wait.never_queued)


def _all_that_matters(job: Workload) -> Hashable:
    """Return a key that is equal for jobs of one ClusterQueue that must get the same judgement."""
    return (
        job.namespace,
        job.local_queue,
        job.pod_sets,
        job.amounts,
        job.amounts_from_template,
        job.wait,
        job.busy_flavors,
        job.replaces,
        job.reserved_at is None,
    )
