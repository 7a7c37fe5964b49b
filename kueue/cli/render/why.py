"""What `kueue-check why` prints for a person."""

from typing import NamedTuple

from ...analysis.backlog import Order, Strategy
from ...analysis.job_reports import JobIdentity
from ...analysis.pod_health import PodsReport
from ...analysis.why.report import AheadReport, EvictionsReport, HoldersReport, WaitReport, WhyReport
from ...model.causes import Cause
from ...model.job_objects import PodProblem
from ...model.workload import JobState
from ...text import duration, quantity, some
from .layout import list_amounts
from .output import Terminal, counted
from .waiting import estimate_range, show_waiting


class _StateWording(NamedTuple):
    headline: str
    resources_label: str
    advice: str | None = None


_NAMES_SHOWN = 3
_STATES = {
    JobState.WAITING: _StateWording('is waiting', 'Asks for'),
    JobState.STARTING: _StateWording(
        'has its quota, but its pods are not ready',
        'Holds',
        "If this lasts, read its pods' events: they may lack a node, an image or a volume.",
    ),
    JobState.RUNNING: _StateWording('is running', 'Holds'),
    JobState.ADMITTED: _StateWording(
        'is admitted',
        'Holds',
        'Kueue does not report whether its pods are ready. If it seems stuck, read their events.',
    ),
    JobState.EVICTING: _StateWording('is being evicted', 'Holds', 'It keeps its quota until its pods have stopped.'),
    JobState.DEACTIVATED: _StateWording(
        'is deactivated', 'Asks for', "It is in no queue, and will not run until the Workload's spec.active is true."
    ),
    JobState.SCALED_TO_ZERO: _StateWording(
        'is scaled to zero', 'Last asked', 'It waits for nothing. Kueue queues it again once it has replicas.'
    ),
    JobState.FINISHED: _StateWording('has finished', 'Asked for'),
}
_POD_ADVICE = {
    PodProblem.NODE_FAILED: 'Have the node repaired or removed, so that the pods can be replaced.',
    PodProblem.IMAGE: "Correct the image's name or the pull secret, and submit the job again.",
    PodProblem.UNSCHEDULABLE: "It has quota but no node. Compare its requests and selectors with its flavor's nodes.",
    PodProblem.CANNOT_START: 'Create or correct what the message names.',
    PodProblem.CRASHING: "Read the container's log with kubectl logs --previous.",
    PodProblem.FAILED: "Read the failed pod's log with kubectl logs.",
    PodProblem.NOT_CREATED: "Read the job's events: a ResourceQuota or an admission policy may refuse its pods.",
}
_PASSING = {
    Strategy.BEST_EFFORT_FIFO: ' A job that fits may pass one that does not.',
    Strategy.STRICT_FIFO: ' No job may pass another.',
    None: '',
}


def show_why(page: Terminal, report: WhyReport) -> None:
    """Print the answer first, and the job's particulars after it."""
    wording, seconds = _STATES[report.state], report.state_seconds
    if report.kueue_down:
        page.line(report.kueue_down, style='red')
        page.line()
    headline = f'is dispatched to worker {report.worker}' if _is_on_worker(report) else wording.headline
    when = '' if seconds is None else f' ({duration(seconds)} {"ago" if report.finish else "so far"})'
    page.heading(f'{report.owner.kind if report.owner else "Workload"} {report.short_name} {headline}{when}.')
    page.line()
    if report.finish:
        page.field('Outcome', f'{report.finish.outcome} ({report.finish.reason})', report.finish.message)
    if report.wait:
        _show_wait(page, report.wait, bool(report.kueue_down))
    if report.unhealthy_nodes:
        page.field('Failed node', f'{some(report.unhealthy_nodes)}. Kueue looks for a replacement, or evicts the job.')
    if report.pods:
        _show_pods(page, report.pods)
    if report.state is JobState.DEACTIVATED:
        last = report.evictions.last
        rejected = [f'AdmissionCheck {c.name}: {c.message}' for c in report.admission_checks if c.state == 'Rejected']
        page.field('Why', last.message if last else None, *rejected)
        page.field('Last event', report.warning)
    page.field('What to do', _advice(report))
    _show_particulars(page, report)
    if report.wait and report.wait.holders:
        _show_holders(page, report.wait.holders)
    if report.wait and report.wait.ahead.count:
        _show_ahead(page, report.wait.ahead)
    for note in report.notes:
        if note != report.kueue_down:
            page.line()
            page.line(note)


def _is_on_worker(report: WhyReport) -> bool:
    return report.worker is not None and report.state is JobState.ADMITTED


def _advice(report: WhyReport) -> str | None:
    if report.worker and report.state in (JobState.ADMITTED, JobState.STARTING):
        return f'Its pods are on cluster {report.worker}. Ask there, by the same name, to see them.'
    if report.pods and report.state is not JobState.EVICTING:
        if report.pods.fault:
            return _POD_ADVICE[report.pods.fault.problem]
        if report.pods.ready or report.pods.findings:
            return None
    return _STATES[report.state].advice


def _show_wait(page: Terminal, wait: WaitReport, kueue_is_down: bool) -> None:
    shortfalls = [
        f'It is short of {each.quantity} {each.resource} in flavor {each.flavor}.' for each in wait.shortfalls
    ]
    details = [wait.obstacle] if wait.obstacle else shortfalls[:_NAMES_SHOWN]
    page.field('Why', f'It waits because {wait.meaning} ({wait.cause}).', *details)
    if wait.preempts:
        has_begun = wait.cause is Cause.WAITING_FOR_PREEMPTION
        page.field('Preempts', f'{_names(wait.preempts)}{"" if has_begun else ", when its turn comes"}.')
    page.field('What to do', wait.advice)
    twin = f'That is about {wait.message_from.short_name}, which is identical.' if wait.message_from else None
    page.field('Kueue says', wait.message, twin, wait.queue_message)
    if wait.position:
        source = 'as Kueue lists it' if wait.order is Order.KUEUE else 'by priority and age'
        page.field('Position', f'{wait.position:,} in its ClusterQueue, {source}.{_PASSING[wait.strategy]}')
    if wait.estimate and kueue_is_down:
        page.field('Starts', 'Not before Kueue is back.')
    elif estimate := wait.estimate:
        likely = f'In about {duration(estimate.likely_seconds)} ({estimate_range(estimate)})'
        page.field('Starts', f'{likely}, judging by {counted(estimate.samples, "finished run")}.')
    else:
        page.field('Starts', f'No estimate. {wait.no_estimate}')


def _show_pods(page: Terminal, pods: PodsReport) -> None:
    lines = [f'{pods.ready or 0:,} of {pods.expected:,} ready.']
    for finding in pods.findings:
        names = ', '.join([*finding.pods, *['...'] * (finding.count > len(finding.pods))])
        length = '' if finding.seconds is None else f' for {duration(finding.seconds)}'
        which = f' ({names})' if finding.pods else ''
        lines.append(f'{finding.summary}{length}{which}' + (f': {finding.message}' if finding.message else '.'))
    page.field('Pods', *lines)


def _show_particulars(page: Terminal, report: WhyReport) -> None:
    page.field(_STATES[report.state].resources_label, list_amounts(report.resources))
    page.field('Has run', duration(report.run_seconds) if report.run_seconds else None)
    if report.time_left_seconds is not None:
        page.field('Time left', f'{duration(report.time_left_seconds)} of its limit')
    cluster_queue = f', ClusterQueue {report.cluster_queue}' if report.cluster_queue else ''
    page.field('Queue', f'LocalQueue {report.local_queue or "not set"}{cluster_queue}')
    page.field('Worker', None if _is_on_worker(report) else report.worker)
    page.field('Priority', f'{report.priority or 0}' + (f' ({report.priority_class})' if report.priority_class else ''))
    _show_evictions(page, report.evictions, repeat_message=report.state is not JobState.DEACTIVATED)
    recent = report.rebalanced_pods[-_NAMES_SHOWN:]
    page.field('Rebalanced', *(f'{pod.pod}, {duration(pod.seconds_ago or 0)} ago. {pod.message}' for pod in recent))
    page.field('Workload', report.workload)
    if report.other_workloads:
        page.field('', f'That name also matches {some(report.other_workloads, _NAMES_SHOWN)}.')


def _show_evictions(page: Terminal, evictions: EvictionsReport, repeat_message: bool) -> None:
    reasons, last = ', '.join(f'{count:,} {reason}' for reason, count in evictions.by_reason.items()), evictions.last
    if last is None:
        page.field('Evictions', reasons or 'none')
        return
    page.field(
        'Evictions',
        reasons or 'at least 1 (Kueue has kept no count)',
        f'The last was to make room for {last.preempted_by.short_name}.' if last.preempted_by else None,
        f'Last message: {last.message}' if last.message and repeat_message else None,
    )


def _show_holders(page: Terminal, holders: HoldersReport) -> None:
    page.line()
    where = f'flavor {holders.flavor}' + (f', in {holders.domain}' if holders.domain else '')
    page.line(f'Holding {holders.resource} in {where}: {counted(holders.count, "job")}.')
    rows = (
        (
            quantity(holders.resource, job.amount),
            duration(job.held_seconds or 0),
            str(job.priority or 0),
            job.cluster_queue or '-',
            job.short_name,
        )
        for job in holders.jobs
    )
    page.columns(('>Holds', '>For', '>Priority', 'Queue', 'Job'), rows)
    _show_rest(page, holders.count - len(holders.jobs))


def _show_ahead(page: Terminal, ahead: AheadReport) -> None:
    page.line()
    page.line(f'Ahead of it: {counted(ahead.count, "job")} asking for {list_amounts(ahead.asked_for)}.')
    show_waiting(page, ahead.jobs)
    _show_rest(page, ahead.count - len(ahead.jobs))


def _show_rest(page: Terminal, count: int) -> None:
    if count:
        page.line(f'and {count:,} more', '  ')


def _names(jobs: list[JobIdentity]) -> str:
    return some((job.short_name for job in jobs), _NAMES_SHOWN)
