"""The report of `kueue-check queues`: the cohort trees, and each ClusterQueue's quota and waiting jobs.

Field names are the keys of its JSON. Amounts are in whole units, and None where they cannot be known.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from ..model.causes import Cause
from ..model.queues import QuotaKey
from ..state.view import ClusterView
from .admission.model import AdmissionModel
from .backlog import Backlog, Order, Strategy
from .cohort_report import CohortTreeReport, QuotaRow, cohort_tree_reports, quota_rows
from .job_reports import WaitingJobReport, seconds_since, total_of
from .reported import ReportedAmount, whole_units


@dataclass(frozen=True)
class ClusterQueueReport:
    """One ClusterQueue. The one whose `name` is None gathers the jobs whose ClusterQueue is unknown.

    The counts are of all its visible jobs, while `jobs` has only those of the chosen namespace, up to the limit.
    """

    name: str | None
    cohort: str | None
    strategy: Strategy | None
    inactive: str | None
    quota: list[QuotaRow]
    admitted: int
    waiting: int
    oldest_wait_seconds: int
    causes: dict[Cause, int]
    asked_for: list[ReportedAmount]
    order: Order
    jobs: list[WaitingJobReport]
    jobs_left_out: int


@dataclass(frozen=True)
class QueuesReport:
    """The chosen ClusterQueues by name, and the cohort trees that they are in."""

    cohort_trees: list[CohortTreeReport]
    cluster_queues: list[ClusterQueueReport]
    notes: list[str]


def cluster_queue_names(view: ClusterView, namespace: str | None) -> set[str | None]:
    """Return the ClusterQueues that a namespace leads to or has jobs in, or all of them. They need not exist."""
    names: set[str | None] = {name for (where, _), name in view.queues.routes.items() if namespace in (None, where)}
    if namespace is None:
        return names | view.queues.cluster_queues.keys() | view.cluster_queues_in_use()
    for name in view.cluster_queues_in_use() - names:
        if any(workload.namespace == namespace for workload in (*view.queued(name), *view.holding(name))):
            names.add(name)
    return names


def queues_report(
    model: AdmissionModel,
    backlog_of: Callable[[str | None], Backlog],
    names: Collection[str | None],
    namespace: str | None,
    most_jobs: int | None,
    notes: list[str],
) -> QueuesReport:
    """Report on these ClusterQueues, and list at most `most_jobs` of each one's jobs in `namespace`."""
    view = model.view
    # Kueue is asked for the order of only so many queues, so the longest come first.
    lengths = view.queued_counts()
    longest_first = sorted(names, key=lambda name: (-lengths.get(name, 0), name or ''))
    backlogs = {name: backlog_of(name) for name in longest_first}
    reports = [_cluster_queue(model, name, backlog, namespace, most_jobs) for name, backlog in backlogs.items()]
    reports.sort(key=lambda report: (report.name is None, report.name))
    if reports and not view.queues.cluster_queues:
        notes = [*notes, 'No ClusterQueue could be read, so quota is unknown.']
    return QueuesReport(cohort_tree_reports(model, {name for name in names if name}), reports, notes)


def _cluster_queue(
    model: AdmissionModel, name: str | None, backlog: Backlog, namespace: str | None, most_jobs: int | None
) -> ClusterQueueReport:
    view, queue = model.view, backlog.queue
    waiting = backlog.line + backlog.aside
    listed = [job for job in waiting if namespace in (None, job.workload.namespace)]
    shown = listed[:most_jobs]
    oldest = min(filter(None, (job.workload.state_since for job in waiting)), default=None)
    return ClusterQueueReport(
        name=name,
        cohort=queue.cohort if queue else None,
        strategy=backlog.strategy,
        inactive=_why_inactive(model, name),
        quota=quota_rows(model.quota.of_queue(queue.name)) if queue else _held_only(view.held(name) if name else {}),
        admitted=sum(workload.wait is None for workload in view.holding(name)),
        waiting=len(waiting),
        oldest_wait_seconds=seconds_since(oldest, view.now) or 0,
        causes=dict(Counter(job.cause for job in waiting).most_common()),
        asked_for=total_of(job.amounts for job in waiting),
        order=backlog.order,
        jobs=[backlog.report(job) for job in shown],
        jobs_left_out=len(listed) - len(shown),
    )


def _why_inactive(model: AdmissionModel, name: str | None) -> str | None:
    known = model.view.queues.cluster_queues
    if name is None or not known:
        return None
    if name not in known:
        return 'It does not exist.'
    tree = model.quota.tree_of(name)
    return known[name].inactive or ('The cohorts above it form a cycle.' if tree and tree.cycle else None)


def _held_only(held: Mapping[QuotaKey, int]) -> list[QuotaRow]:
    """Without the ClusterQueue, only what its visible jobs hold is known."""
    return [QuotaRow(resource, flavor, used=whole_units(milli)) for (resource, flavor), milli in sorted(held.items())]
