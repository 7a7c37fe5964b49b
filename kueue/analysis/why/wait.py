"""Explains one job's wait: the one obstacle, who is behind it, and the job's place in the line."""

from typing import NamedTuple

from ...model.causes import NEVER_CLEARS, QUEUED, Cause
from ...model.queues import QueueKind
from ...text import duration, some
from ..admission.obstacles import ExceedsQuota, Obstacle, QueueNotFound, QuotaInUse
from ..admission.verdict import MissingInput
from ..backlog import Backlog
from ..cause_rules import cause_of_obstacle, lacks_nodes
from ..fits.cycles import Contender
from ..fits.lines import Lines
from ..job_reports import JobIdentity, identity_of, total_of
from ..obstacle_text import describe_obstacle
from ..order import queued_at
from ..waits import WaitAnalysis, WaitingJob
from .holders import holders_of
from .report import AheadReport, WaitReport

_AHEAD_SHOWN = 5
_JOBS_NAMED = 3


class _Finding(NamedTuple):
    """What is in a job's way. `obstacle` may be that of the job which it is `blocked_by`."""

    text: str | None = None
    obstacle: Obstacle | None = None
    blocked_by: WaitingJob | None = None


def explain_wait(job: WaitingJob, backlog: Backlog, waits: WaitAnalysis) -> WaitReport:
    """Explain a job of this backlog."""
    own, ahead, finding = backlog.report(job), backlog.ahead_of(job), _find(job, backlog, waits)
    queue, wait, blocked_by = backlog.queue, job.spoken_for.wait, finding.blocked_by
    no_estimate = own.no_estimate_reason.sentence if own.no_estimate_reason else None
    if backlog.blocker and backlog.is_blocked(job) and job.cause in QUEUED:
        no_estimate = f'{_name(backlog.blocker)} can never fit, and StrictFIFO lets no job pass it.'
    elif job.cause in NEVER_CLEARS:
        no_estimate = 'It cannot start until the job or its queue is changed.'
    return WaitReport(
        cause=job.cause,
        meaning=job.cause.meaning,
        advice=(Cause.BLOCKED_BY_HEAD if blocked_by else job.cause).advice,
        obstacle=finding.text,
        holders=holders_of(finding.obstacle, queue.name, waits.model) if finding.obstacle and queue else None,
        blocked_by=identity_of(blocked_by.workload, blocked_by.amounts) if blocked_by else None,
        preempts=_victims(job, waits),
        message=job.message,
        message_from=identity_of(job.spoken_for) if job.spoken_for is not job.workload else None,
        queue_message=queue.inactive if queue else None,
        shortfalls=list(wait.shortfalls) if wait else [],
        position=own.position,
        order=backlog.order,
        strategy=backlog.strategy,
        ahead=AheadReport(
            len(ahead), total_of(other.amounts for other in ahead), list(map(backlog.report, ahead[:_AHEAD_SHOWN]))
        ),
        estimate=own.estimate,
        no_estimate=no_estimate,
        no_estimate_reason=own.no_estimate_reason,
    )


def obstacle_of(job: WaitingJob, waits: WaitAnalysis) -> Obstacle | None:
    """Return the model's obstacle for a job, unless it disagrees with the job's cause or its figures may be wrong."""
    if job.workload.reserved_at is not None or job.cause is Cause.WAITING_FOR_PREEMPTION:
        return None
    request, wait = waits.request_of(job), job.spoken_for.wait
    if wait and job.cause in NEVER_CLEARS:  # The model gives the figures only for flavors that it judges itself.
        knows_flavors = QueueKind.FLAVORS not in waits.model.view.queues.unread
        request = request._replace(ruled_out=frozenset() if knows_flavors else request.ruled_out - wait.too_small)
    verdict = waits.model.judge(request, preempt=False)
    obstacle = verdict.obstacle
    uncertain = MissingInput.COHORTS in verdict.missing or MissingInput.CHARGES in verdict.missing
    if obstacle is None or (uncertain and isinstance(obstacle, QuotaInUse | ExceedsQuota)):
        return None
    found = cause_of_obstacle(obstacle)
    return obstacle if found is job.cause or {found, job.cause} <= QUEUED else None


def _find(job: WaitingJob, backlog: Backlog, waits: WaitAnalysis) -> _Finding:
    workload, now = job.workload, waits.model.view.now
    if workload.nominated_clusters:
        workers = some(workload.nominated_clusters)
        return _Finding(f'It queues on the MultiKueue workers {workers}. Ask there for the reason, by the same name.')
    if workload.requeue_at is not None and workload.requeue_at > now and job.cause not in QUEUED:
        return _Finding(f'It goes back to its queue in {duration(workload.requeue_at - now)}.')
    if backlog.blocker and backlog.is_blocked(job) and job.cause not in NEVER_CLEARS:
        return _behind(backlog.blocker, 'is ahead of it in a StrictFIFO queue, and can never start', waits)
    if backlog.head and job.cause is Cause.BLOCKED_BY_HEAD:
        return _behind(backlog.head, 'is first in line, although this job would fit now', waits)
    if job.fits_now and job.cause is not Cause.WAITING_FOR_PREEMPTION:
        return _although_it_fits(job, waits)
    if obstacle := obstacle_of(job, waits):
        has_changed = cause_of_obstacle(obstacle) is not job.cause
        lead = 'Since Kueue last tried it, something else has come in its way. ' * has_changed
        return _Finding(lead + describe_obstacle(obstacle) + _other_queues(obstacle, waits), obstacle)
    return _Finding()


def _although_it_fits(job: WaitingJob, waits: WaitAnalysis) -> _Finding:
    """Play Kueue's next cycles, to see whether other jobs will take what this one needs."""
    model, workload, request = waits.model, job.workload, waits.request_of(job)
    if lacks_nodes(model.judge(request, preempt=False)):
        return _Finding('The quota that it needs is free now. Whether the nodes have room could not be read.')
    if demand := model.demand(request):
        queue = demand.queue
        this = Contender(workload, queue.name, demand, request.priority, queued_at(workload), queue.strict_fifo)
        cycles = Lines(model, ()).play(demand.tree, this)
        if head := cycles.held_back_by:
            return _Finding(
                f'It would fit now, but Kueue keeps that quota for {identity_of(head.workload).short_name}, '
                f'which waits at the head of the StrictFIFO queue {head.cluster_queue}.'
            )
        if cycles.admissions and not cycles.state.fits(demand):
            first = some((identity_of(each.contender.workload).short_name for each in cycles.admissions), _JOBS_NAMED)
            return _Finding(f'It would fit now, but Kueue tries {first} first, and then there is too little left.')
    return _Finding('It fits now, and Kueue has yet to try it' + (' again.' if job.message else '.'))


def _other_queues(obstacle: Obstacle, waits: WaitAnalysis) -> str:
    """A missing LocalQueue is most often a typing mistake."""
    if not isinstance(obstacle, QueueNotFound) or obstacle.cluster_queue:
        return ''
    names = [name for namespace, name in waits.model.view.queues.routes if namespace == obstacle.namespace]
    return f' It has {some(names)}.' if names else ''


def _behind(other: WaitingJob, situation: str, waits: WaitAnalysis) -> _Finding:
    obstacle = obstacle_of(other, waits)
    detail = describe_obstacle(obstacle) if obstacle else f'Kueue says: {other.message}' if other.message else ''
    text = f'{_name(other)} {situation}. That job waits because {other.cause.meaning}. {detail}'
    return _Finding(text.rstrip(), obstacle, other)


def _victims(job: WaitingJob, waits: WaitAnalysis) -> list[JobIdentity]:
    view, uid = waits.model.view, job.workload.uid
    if job.cause is Cause.WAITING_FOR_PREEMPTION:
        own = {uid, *(variant.uid for variant in view.variants(job.workload))}
        evicting = (other for other in view.workloads() if other.holds_quota and other.evicted_at is not None)
        return [identity_of(other) for other in evicting if other.eviction and other.eviction.preemptor_uid in own]
    if job.cause not in QUEUED or job.fits_now or job.workload.reserved_at is not None:
        return []
    verdict = waits.model.judge(waits.request_of(job))
    return [] if verdict.missing else [identity_of(victim.workload) for victim in verdict.victims]


def _name(job: WaitingJob) -> str:
    return identity_of(job.workload).short_name
