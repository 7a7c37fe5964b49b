"""The body of each kind of event, in sentences for the person who owns the job."""

from collections.abc import Iterator
from typing import NamedTuple

from ..model.amounts import MILLI, Amounts, without_flavors
from ..model.workload import JobState, Outcome, Workload
from ..resources import Suffixes
from ..state.interruptions import Interruption
from ..state.job import Uses
from ..state.transitions import Summary, Transition, TransitionKind
from ..text import duration, quantity

_HOUR = 3600
_GOES_ON = 'The job goes on, under a larger Workload.'


class EventContext(NamedTuple):
    """What an event says that its own Workload does not show."""

    suffixes: Suffixes
    cluster_queue: str | None
    preemptor: Workload | None = None
    preemptor_cluster_queue: str | None = None


def event_lines(transition: Transition, context: EventContext) -> Iterator[str]:
    """Yield the lines after the first. An empty one is left out."""
    workload, summary = transition.workload, transition.summary
    match transition.kind:
        case TransitionKind.CREATED:
            whom = f' LocalQueue {workload.local_queue}' if workload.local_queue else ''
            yield f'Asks{whom} for {_amounts(without_flavors(workload.initial_amounts))}.'
        case TransitionKind.PENDING:
            yield from _pending(transition)
        case TransitionKind.QUOTA_RESERVED | TransitionKind.ADMITTED:
            if workload.waiting_since:
                yield f'Waited {duration(transition.at - workload.waiting_since)}.'
            yield f'Holds {_amounts(workload.initial_amounts)} in ClusterQueue {context.cluster_queue}.'
            if workload.worker:
                yield f'Runs on the MultiKueue worker {workload.worker.cluster}.'
        case TransitionKind.RUNNING:
            start_up = (workload.ready_at or 0) - (workload.admitted_at or 0)
            yield f'Its pods were ready {duration(start_up)} after admission.'
        case TransitionKind.EVICTED if transition.interruption:
            yield from _evicted(workload, transition.interruption, context)
            if summary:
                yield from _story(summary, context.suffixes)
            yield transition.interruption.eviction.message
        case TransitionKind.FINISHED if summary and workload.finish:
            yield f'Outcome: {workload.finish.outcome} ({workload.finish.reason}).'
            if summary.outcome is Outcome.RESIZED:
                yield _GOES_ON
            yield from _story(summary, context.suffixes)
            yield workload.finish.message
        case TransitionKind.DELETED if summary:
            yield _deleted(workload, summary)
            yield from _story(summary, context.suffixes)


def _amounts(amounts: Amounts) -> str:
    parts = (
        f'{quantity(resource, milli / MILLI)} {resource}' + (f' ({flavor})' if flavor else '')
        for resource, flavor, milli in amounts
    )
    return ', '.join(parts) or 'no resources'


def _pending(transition: Transition) -> Iterator[str]:
    wait, cause = transition.workload.wait, transition.cause
    if wait and cause:
        yield f'It waits because {cause.meaning}.'
        for short in wait.shortfalls:
            yield f'Short of {short.quantity} {short.resource} in flavor {short.flavor}.'
        yield f'Asks for {_amounts(transition.workload.amounts)}.'
        yield cause.advice
        yield wait.message


def _evicted(workload: Workload, interruption: Interruption, context: EventContext) -> Iterator[str]:
    eviction, preemptor = interruption.eviction, context.preemptor
    yield f'Reason: {eviction.reason}' + (f' ({eviction.preemption_reason}).' if eviction.preemption_reason else '.')
    if eviction.preemptor_uid:
        who = f'the Workload with UID {eviction.preemptor_uid}'
        if preemptor:
            who = f'{preemptor.namespace}/{preemptor.name} of LocalQueue {preemptor.local_queue}'
        where = context.preemptor_cluster_queue or eviction.preemptor_cluster_queue
        yield f'Preempted by {who}' + (f' in ClusterQueue {where}.' if where else '.')
    for check in interruption.refusals:
        yield f'AdmissionCheck {check.name} said {check.state}: {check.message}'.strip(': ')
    if seconds := interruption.seconds:
        used = _gpu_seconds(interruption.used, context.suffixes)
        lost = f': {used / _HOUR:.2f} GPU-hours ({used / seconds:.4g} x {seconds} s)' if used else ''
        yield f'Interrupted after {duration(seconds)}{lost}.'
    if eviction.deactivates and not workload.active:  # Across a gap, it may have been activated again.
        yield 'It needs a person: it will not run again until spec.active is set to true.'
    if interruption.inferred:
        unknown = '' if eviction.message else ' and its details are unknown'
        yield f'This happened between two reads of the Workload, so its time is approximate{unknown}.'


def _deleted(workload: Workload, summary: Summary) -> str:
    if workload.phase:
        state = f'held {_amounts(workload.amounts)}'
    else:
        state = 'was waiting' if workload.state is JobState.WAITING else 'was in no queue'
    if summary.outcome is Outcome.UNKNOWN:
        return (
            'It went away between two reads of the Workloads, so its outcome is unknown: it may have finished first. '
            f'When last seen, it {state}.'
        )
    if summary.outcome is Outcome.RESIZED:
        return _GOES_ON
    return f'It was deleted before it had finished. It {state}.'


def _story(summary: Summary, suffixes: Suffixes) -> Iterator[str]:
    totals = summary.totals
    if not totals.runs:
        yield f'Waited {duration(summary.waited_seconds)} in all, and never ran.'
        return
    attempts = '1 attempt' if totals.runs == 1 else f'{totals.runs:,} attempts'
    yield f'Ran for {duration(totals.seconds)}. Made {attempts}, and waited {duration(summary.waited_seconds)} in all.'
    if used := _gpu_seconds(totals.used, suffixes):
        interrupted = _gpu_seconds(totals.interrupted, suffixes)
        yield f'Held {used / _HOUR:.2f} GPU-hours, of which {interrupted / _HOUR:.2f} were interrupted.'


def _gpu_seconds(uses: Uses, suffixes: Suffixes) -> float:
    return sum([seconds for resource, _, seconds in uses if suffixes(resource) == 'gpu'])
