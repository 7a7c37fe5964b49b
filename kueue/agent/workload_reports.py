"""Turns what has happened in the stores into events, counts and gauges. Whether they are sent is decided elsewhere."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar

from ..analysis.admission.model import AdmissionModel
from ..analysis.forecast.last_start import LastStartEstimator
from ..analysis.waits import WaitAnalysis
from ..model.workload import Workload
from ..problem import Problem, as_problem
from ..resources import Suffixes
from ..state.cluster import ClusterState
from ..state.index import LocalQueueKey
from ..state.store import Updates
from ..state.transitions import Transition
from ..state.view import ClusterView
from ..usage.meter import Need, UsageMeter
from ..usage.series import Accrued, Rows
from ..usage.transition_counts import transition_counts
from .event_text import EventContext
from .events import Event, format_event
from .job_tags import JobTags
from .queue_gauges import ClusterQueueGauges
from .queue_review import QueueReview, has_many_nodes

TIDY_SECONDS = 60
AUDIT_SECONDS = 3600

T = TypeVar('T')


class ReportOptions(NamedTuple):
    """The options that bear on what is reported about Workloads."""

    event_types: Collection[str] | None  # None is all of them.
    metrics: bool
    suffixes: Suffixes
    label_tags: Mapping[str, str]  # label to tag name
    topology: bool = False


class Report(NamedTuple):
    """The events and counts of one run."""

    events: list[Event]
    accrued: list[Accrued]


class WorkloadReports:
    """Keeps a usage meter beside each store of a cluster. It belongs to the thread that runs the check."""

    def __init__(self, cluster: ClusterState, options: ReportOptions) -> None:
        self._cluster, self._options = cluster, options
        self.label_tags = JobTags(options.label_tags)
        self._meters: dict[str | None, UsageMeter] = {}
        self._levels: dict[str | None, Rows] = {}  # each meter's gauges, as of the last run
        self._view = cluster.view(0)
        self._review = QueueReview()
        self._queue_gauges = ClusterQueueGauges(self._review)
        self._last_starts = LastStartEstimator()
        self._analysed = False
        self._failure: Problem | None = None
        self._tidy_due = 0.0
        self._audit_due: float | None = None

    @property
    def problems(self) -> dict[str, Problem | None]:
        """By subject, what the status page should say now."""
        return {'labels': self.label_tags.problem, 'cohorts': self._queue_gauges.problem, 'reports': self._failure}

    def follow(self, namespace: str | None, since: float | None = None) -> None:
        """Begin to meter a store anew, from `since` or else from the time up to which it is current."""
        store = self._cluster.stores[namespace]
        start = store.current_until if since is None else since
        self._view = self._cluster.view(start)
        meter = UsageMeter(start, self.label_tags.of, self._need_of, self._view.sees_all_workloads)
        meter.enter(store.workloads())
        self._meters[namespace] = meter

    def collect(self, updates: Mapping[str | None, Updates], now: float) -> Report:
        """Meter the changes of each store, and return the time that has accrued. `describe` does the transitions."""
        self._view, report = self._cluster.view(now), Report([], [])
        self._failure = None
        for taken in updates.values():
            self._review.note(taken.changes)
        rejudged = self._guarded(self._analyse) if self._options.metrics and self._meters else []
        self._analysed = rejudged is not None
        for namespace, taken in updates.items():
            for change in taken.changes:
                self._guarded(self._meters[namespace].apply, change)
        for namespace, meter in self._meters.items() if rejudged else ():
            meter.enter(workload for workload in rejudged or () if namespace in (None, workload.namespace))
        if self._failure and self._analysed:
            self._guarded(self.audit)
        for namespace, meter in self._meters.items():
            store, since = self._cluster.stores[namespace], meter.accounted_until
            store.mark_current(store.latest_write)  # Writes arrive in order, so none from before it is on its way.
            self._levels[namespace], counts = meter.settle(store.current_until, self._cluster.queues)
            if self._options.metrics:
                report.accrued.extend(Accrued(since, meter.accounted_until, rows) for rows in counts)
        self._maintain(now)
        return report

    def describe(self, transition: Transition, updates: Mapping[str | None, Updates]) -> Report:
        """Return the event and the counts of one transition of the updates that were last collected."""
        report = Report([], [])
        self._guarded(self._add_transition, transition, updates, report)
        return report

    def gauges(self, now: float, live: Collection[str | None], queues_are_current: bool) -> list[Rows]:
        """The gauges of the stores in `live`. One that is not gives none, since a frozen number would be false."""
        live = [namespace for namespace in live if namespace in self._levels]
        if not (self._options.metrics and live):
            return []
        rows = [self._levels[namespace] for namespace in live]
        if self._analysed and len(live) == len(self._meters):
            rows += self._queue_gauges.rows(queues_are_current)
        return rows + [self._meters[namespace].oldest_waits.rows(now) for namespace in live]

    def namespaces_in_use(self) -> set[str]:
        """Those with unfinished jobs."""
        return {name for meter in self._meters.values() for name in meter.oldest_waits.namespaces_in_use()}

    def audit(self) -> bool:
        """Hold each meter's totals against its store, and mend them. Returns whether any had drifted."""
        drifted = [meter.audit(self._cluster.stores[name].workloads()) for name, meter in self._meters.items()]
        return any(drifted)

    def _need_of(self, workload: Workload) -> Need | None:
        return self._review.need_of(workload, self._view)

    def _analyse(self) -> list[Workload]:
        """Do this run's share of the analyses, and return the jobs that they judge differently now."""
        view, gauges = self._view, self._queue_gauges
        waits, is_due = WaitAnalysis(AdmissionModel(view)), self._review.is_due(view)
        if is_due or not has_many_nodes(view):
            gauges.update_estimates(self._last_starts.refresh(waits))
        if not is_due:
            return []
        # A shard speaks only for the ClusterQueues that its own namespaces use.
        known = view.queues.cluster_queues if view.sees_all_workloads else view.queues.routes.values()
        spoken_for = {*known, *view.cluster_queues_in_use()}
        reviewed = self._review.review(waits, spoken_for)
        gauges.update_quota(waits.model, reviewed.cluster_queues, spoken_for)
        if self._options.topology:
            gauges.update_topology(waits.model)
        return reviewed.rejudged

    def _guarded(self, step: Callable[..., T], *arguments: Any) -> T | None:
        """Run one step of a report. A bug that one job sets off must not lose what the run has to say about others."""
        try:
            return step(*arguments)
        except Exception as error:
            self._failure = as_problem(error)
            return None

    def _add_transition(self, transition: Transition, updates: Mapping[str | None, Updates], report: Report) -> None:
        options, job_tags = self._options, self.label_tags.of(transition.workload)
        cluster_queue = transition.last_cluster_queue or self._view.cluster_queue_of(transition.workload)
        if options.event_types is None or transition.kind in options.event_types:
            context = EventContext(options.suffixes, cluster_queue)
            uid = transition.interruption.eviction.preemptor_uid if transition.interruption else None
            if uid and (preemptor := _find(uid, self._view, updates)):
                context = EventContext(
                    options.suffixes, cluster_queue, preemptor, self._view.cluster_queue_of(preemptor)
                )
            report.events.append(format_event(transition, context, job_tags))
        if options.metrics:
            counts = transition_counts(transition, cluster_queue, job_tags)
            report.accrued.append(Accrued(transition.at, transition.at, counts))

    def _maintain(self, now: float) -> None:
        """Now and then, forget what is no longer needed and check what has been added up."""
        if not self._meters or now < self._tidy_due:
            return
        self._tidy_due = now + TIDY_SECONDS
        local_queues: dict[str | None, list[LocalQueueKey]] = {}
        for key in self._cluster.queues.routes:
            local_queues.setdefault(None if None in self._meters else key[0], []).append(key)
        for namespace, meter in self._meters.items():
            meter.oldest_waits.tidy(local_queues.get(namespace, ()), now)
        self._audit_due = self._audit_due or now + AUDIT_SECONDS
        if now >= self._audit_due:
            self._audit_due = now + AUDIT_SECONDS
            self.audit()
            self._forget_unused(now)

    def _forget_unused(self, now: float) -> None:
        in_use = {each for meter in self._meters.values() for each in meter.tags_in_use()}
        self.label_tags.tidy(in_use, now)
        self._cluster.forget_unused(
            {key for meter in self._meters.values() for key in meter.oldest_waits.local_queues()}, now
        )


def _find(uid: str, view: ClusterView, updates: Mapping[str | None, Updates]) -> Workload | None:
    """Find a job by its own UID or a variant's, even if it has ended in this run."""
    departed = (taken.departed[uid].workload for taken in updates.values() if uid in taken.departed)
    workload = view.workload(uid) or next(departed, None)
    if workload and workload.parent_uid and workload.parent_uid != uid:
        return view.workload(workload.parent_uid) or workload
    return workload
