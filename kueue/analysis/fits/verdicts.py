"""Judges the jobs of a file, each alone, behind the jobs that are already in line."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...model.amounts import summed
from ...model.causes import Cause
from ...model.proposed_job import ProposedJob
from ...model.workload import Workload
from ...problem import Problem
from ...text import some
from ..admission.model import AdmissionModel
from ..admission.verdict import AssignedPodSet, MissingInput, Start, Verdict, Victim
from ..cause_rules import cause_of_obstacle
from ..job_reports import identity_of, seconds_since
from ..obstacle_text import describe_obstacle
from ..order import queued_at
from ..reported import reported_amounts
from .changes import QueueChanges
from .cycles import Admission, Contender
from .lines import Lines
from .report import FitsReport, JobVerdict, PodSetReport, StartingJob, VictimReport

_GETS_QUOTA = (Start.NOW, Start.AFTER_PREEMPTION)
_JOBS_NAMED = 3


def fits_report(
    model: AdmissionModel, jobs: Sequence[ProposedJob], changes: QueueChanges, notes: list[str]
) -> FitsReport:
    """Judge the jobs and the changes. The model's view must have the changed queues."""
    affected = changes.affected_cluster_queues()
    lines = Lines(model, affected)
    would_start = [
        _starting_job(admission, model.view.now)
        for tree in model.quota.trees
        if not affected.isdisjoint(tree.cluster_queues)
        for admission in _lasting(lines.play(tree).admissions)
    ]
    namesakes = _namesakes(model, jobs)
    verdicts = [_judge(model, lines, job, namesakes.get(_key(job))) for job in jobs]
    if lines.is_cut_short:
        notes = [*notes, 'Too many waiting jobs could preempt to follow them all, so more of them may start.']
    return FitsReport(verdicts, changes.reports(), would_start if affected else None, notes)


def _judge(model: AdmissionModel, lines: Lines, job: ProposedJob, namesake: Workload | None) -> JobVerdict:
    workload, notes = job.workload, list(job.warnings)
    if namesake and namesake.holds_quota:
        notes.append(f'A {job.kind} of this name already holds quota. This verdict is for a second one beside it.')
    elif namesake:
        notes.append(f'A {job.kind} of this name is already there. This one is judged in its place.')
        workload = workload._replace(uid=namesake.uid, created_at=queued_at(namesake))
    report = JobVerdict(
        kind=job.kind,
        namespace=workload.namespace,
        name=job.name,
        local_queue=workload.local_queue or None,
        cluster_queue=model.view.cluster_queue_of(workload),
        priority=workload.priority or 0,
        resources=reported_amounts(workload.amounts),
        verdict=Start.NEVER,
        notes=notes,
    )
    if job.refusal:
        return replace(report, cause=Cause.INVALID_REQUEST, reason=job.refusal)

    request = model.new_request(workload.namespace, workload.local_queue or '', workload.pod_sets, report.priority)
    request = request._replace(queued_at=workload.created_at)
    demand = model.demand(request)
    if demand is None:  # No other job has a bearing on this one.
        return _with_verdict(report, model.judge(request), model.view.now)
    queue = demand.queue
    newcomer = Contender(workload, queue.name, demand, request.priority, workload.created_at, queue.strict_fifo)
    cycles = lines.play(demand.tree, newcomer)
    verdict = model.judge(request, state=cycles.state)
    if verdict.outcome in _GETS_QUOTA and cycles.held_back_by:
        return _held_back(report, cycles.held_back_by)
    if verdict.outcome is not Start.NOW and cycles.admissions:
        first = some((identity_of(each.contender.workload).short_name for each in cycles.admissions), _JOBS_NAMED)
        notes.append(f'This counts the waiting jobs that would start before it: {first}.')
    return _with_verdict(report, verdict, model.view.now)


def _with_verdict(report: JobVerdict, verdict: Verdict, now: float) -> JobVerdict:
    if MissingInput.QUEUES in verdict.missing:
        raise Problem(
            f'Cannot judge the {report.kind} {report.name}, because you may not read its queue',
            f'Ask for the right to list clusterqueues, and localqueues in namespace {report.namespace}.',
        )
    return replace(
        report,
        verdict=verdict.outcome,
        cause=cause_of_obstacle(verdict.obstacle) if verdict.obstacle else None,
        reason=describe_obstacle(verdict.obstacle) if verdict.obstacle else None,
        victims=[_victim(victim, now) for victim in verdict.victims],
        pod_sets=[_pod_set(pod_set) for pod_set in verdict.pod_sets],
        borrowed=reported_amounts(verdict.borrowed),
        admission_checks=list(verdict.admission_checks),
        missing=list(verdict.missing),
        notes=[*report.notes, *(missing.explanation for missing in verdict.missing)],
    )


def _held_back(report: JobVerdict, head: Contender) -> JobVerdict:
    name = identity_of(head.workload).short_name
    if head.cluster_queue != report.cluster_queue:
        reason = (
            f'It needs quota that Kueue keeps for {name}, '
            f'which waits at the head of the StrictFIFO queue {head.cluster_queue}.'
        )
        return replace(report, verdict=Start.LATER, cause=Cause.WAITING_FOR_QUOTA, reason=reason)
    fate = 'has to wait' if head.demand else 'can never start as it is'
    reason = f'It would fit, but {name} is ahead of it and {fate}, and StrictFIFO lets no job pass.'
    return replace(report, verdict=Start.LATER, cause=Cause.BLOCKED_BY_HEAD, reason=reason)


def _victim(victim: Victim, now: float) -> VictimReport:
    return VictimReport(
        **vars(identity_of(victim.workload)),
        cluster_queue=victim.cluster_queue,
        preemption_reason=victim.reason,
        running_seconds=seconds_since(victim.workload.started_at, now),
    )


def _pod_set(pod_set: AssignedPodSet) -> PodSetReport:
    domain = None if pod_set.domain is None else list(pod_set.domain)
    return PodSetReport(pod_set.name, pod_set.pods, pod_set.wanted_pods, reported_amounts(pod_set.amounts), domain)


def _lasting(admissions: Sequence[Admission]) -> Iterator[Admission]:
    """Leave out a job that starts only to be evicted by the next."""
    evicted = {victim for admission in admissions for victim in admission.victims}
    return (admission for admission in admissions if admission.grant not in evicted)


def _starting_job(admission: Admission, now: float) -> StartingJob:
    workload = admission.contender.workload
    amounts = summed((*account.key, milli) for account, milli in admission.grant.charges)
    return StartingJob(
        **vars(identity_of(workload, amounts)),
        cluster_queue=admission.contender.cluster_queue,
        waited_seconds=seconds_since(workload.state_since, now) or 0,
        victims=[
            identity_of(each.workload) for each in admission.victims if each.workload and each.workload.holds_quota
        ],
    )


def _key(job: ProposedJob) -> tuple[str, str, str]:
    return job.workload.namespace, job.kind, job.name


def _namesakes(model: AdmissionModel, jobs: Sequence[ProposedJob]) -> dict[tuple[str, str, str], Workload]:
    """Find the unfinished Workloads of jobs that have been submitted under the same names."""
    namespaces = {job.workload.namespace for job in jobs}
    found = {}
    for workload in model.view.workloads():
        if workload.namespace in namespaces:
            found[workload.namespace, 'Workload', workload.name] = workload
            if owner := workload.owner:
                found[workload.namespace, owner.kind.removesuffix('Group'), owner.name] = workload
    return found
