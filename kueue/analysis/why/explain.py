"""Puts together the report on one job, whatever its state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...model.disruption import RebalancerEviction
from ...model.workload import JobState, Workload
from ...state.view import ClusterView
from ..backlog import Backlog
from ..job_reports import identity_of, seconds_since
from ..pod_health import PodHealth, PodsReport
from ..waits import WaitAnalysis
from .report import CheckReport, EvictionsReport, FinishReport, LastEviction, RebalancedPod, WhyReport
from .wait import explain_wait


@dataclass
class Evidence:
    """What a command has read about one job besides the view. What it did not need or may not read stays empty."""

    workloads: Mapping[str, Workload]  # By UID, with the finished ones, since a preemptor may have ended.
    other_matches: Sequence[Workload] = ()
    backlog: Backlog | None = None
    pods: PodHealth | None = None
    rebalanced: Sequence[RebalancerEviction] = ()
    warning: str | None = None
    outage: str | None = None
    notes: list[str] = field(default_factory=list)


def explain(workload: Workload, waits: WaitAnalysis, evidence: Evidence) -> WhyReport:
    """Explain one Workload."""
    view, backlog, finish = waits.model.view, evidence.backlog, workload.finish
    waiting = backlog.find(workload.uid) if backlog else None
    pods = evidence.pods.report(workload, view.now) if evidence.pods else None
    return WhyReport(
        **vars(identity_of(workload, waiting.amounts if waiting else None)),
        priority_class=workload.priority_class,
        cluster_queue=view.cluster_queue_of(workload),
        state=workload.state,
        state_seconds=seconds_since(workload.state_since, view.now),
        run_seconds=_run_seconds(workload, pods, view.now),
        time_left_seconds=_time_left(workload, view),
        finish=FinishReport(finish.outcome, finish.reason, finish.message) if finish else None,
        wait=explain_wait(waiting, backlog, waits) if waiting and backlog else None,
        pods=pods,
        unhealthy_nodes=list(workload.unhealthy_nodes),
        admission_checks=[CheckReport(check.name, check.state, check.message) for check in workload.checks],
        worker=workload.worker.cluster if workload.worker else None,
        nominated_workers=list(workload.nominated_clusters),
        evictions=_evictions(workload, evidence.workloads),
        rebalanced_pods=[
            RebalancedPod(each.pod, each.node, seconds_since(each.at, view.now), each.message)
            for each in evidence.rebalanced
        ],
        warning=evidence.warning,
        other_workloads=[other.name for other in evidence.other_matches],
        kueue_down=evidence.outage,
        notes=evidence.notes,
    )


def _run_seconds(workload: Workload, pods: PodsReport | None, now: float) -> int:
    """Kueue counts all admitted time as run time, even that of attempts whose pods never started."""
    evictions = sum(count for _, count in workload.eviction_counts)
    past = 0 if 0 < evictions <= workload.start_timeouts else workload.past_run_seconds
    if workload.recovering or workload.ready_at is not None:
        has_started = True
    elif pods and pods.any_started is not None:
        has_started = pods.any_started or workload.state is JobState.EVICTING
    else:
        has_started = workload.state is not JobState.STARTING
    return past + (round(workload.run_seconds(now) - workload.past_run_seconds) if has_started else 0)


def _time_left(workload: Workload, view: ClusterView) -> int | None:
    if workload.max_run_seconds is None or workload.finish or not workload.active:
        return None
    return max(round(workload.max_run_seconds - workload.run_seconds(view.now)), 0)


def _evictions(workload: Workload, workloads: Mapping[str, Workload]) -> EvictionsReport:
    by_reason, eviction = dict(workload.eviction_counts), workload.eviction
    if eviction is None:
        return EvictionsReport(sum(by_reason.values()), by_reason, None)
    preemptor = workloads.get(eviction.preemptor_uid or '')
    preemptor = preemptor and workloads.get(preemptor.parent_uid or '', preemptor)
    last = LastEviction(eviction.reason, eviction.message, identity_of(preemptor) if preemptor else None)
    return EvictionsReport(sum(by_reason.values()) or None, by_reason, last)
