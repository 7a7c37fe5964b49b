"""A transition as an event that a person can read."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ..resources import Suffixes
from ..text import duration, printable, quantity, shorten, tags_of
from .causes import CAUSES, read_flavors
from .record import Amounts, Workload
from .transitions import Eviction, Transition

TITLE_LIMIT, TEXT_LIMIT = 100, 4000
_ALERTS = {'pending': 'warning', 'evicted': 'warning', 'succeeded': 'success', 'failed': 'error'}
PREEMPTOR = re.compile(r'Preempted to accommodate a workload \(UID: ([^,)\s]+)(?:.*preemptor path: \S*/([^/;\s]+))?')
_PREEMPTION_REASONS = {  # for when only the message is left
    'reclamation within the cohort while borrowing': 'InCohortReclaimWhileBorrowing',
    'reclamation within the cohort': 'InCohortReclamation',
    'prioritization in the ClusterQueue': 'InClusterQueue',
    'Fair Sharing within the cohort': 'InCohortFairSharing',
}
_MARKUP = re.compile(r'%%+|\](?=[(\[:])|[`*<]')
_DEFUSED = {'%': '%', ']': '] ', '`': "'", '*': '+', '<': '< '}


class Event(NamedTuple):
    """The checkpoint stores these fields by position."""

    kind: str
    time: int
    alert_type: str
    uid: str
    title: str
    text: str
    tags: tuple[str, ...]
    # For the tagger, which is asked when the event is sent.
    namespace: str
    name: str
    queue: str
    cluster_queue: str


def inert(*lines: str) -> str:
    """Nothing that Datadog would take for a mention, or for Markdown."""
    text = '\n'.join([line if line.isprintable() else printable(line) for line in lines]).replace('@', '(at)')
    if any(map(text.__contains__, _DEFUSED)):
        return _MARKUP.sub(lambda found: _DEFUSED[found[0][0]], text)
    return text


def describe(amounts: Amounts) -> str:
    parts = (f'{quantity(name, n / 1000)} {name}' + (f' ({flavor})' if flavor else '') for name, flavor, n in amounts)
    return ', '.join(parts) or 'no resources'


class Wording:
    """`find` gives a UID's Workload and ClusterQueue, if they are known."""

    def __init__(self, suffixes: Suffixes, find: Callable[[str], tuple[Workload, str] | None]) -> None:
        self._suffixes, self._find = suffixes, find

    def event(self, transition: Transition, cluster_queue: str) -> Event:
        kind, workload = transition.kind, transition.workload
        tags = {
            'kube_namespace': workload.namespace,
            'kueue_workload': workload.name,
            'kueue_workload_uid': workload.uid,
            'kueue_transition': kind,
            'kueue_workload_event_index': transition.number,
            'kueue_local_queue': workload.queue,
            'kueue_cluster_queue': cluster_queue,
            'kueue_workload_priority': workload.priority,
            'kueue_workload_priority_class': workload.priority_class,
            'kueue_owner_kind': workload.owner_kind,
            'kueue_owner_name': workload.owner_name,
            'job_scheduler': 'kueue',
            'job_scheduler_workload': workload.name,
            'job_scheduler_queue': cluster_queue,
        }
        words = kind.replace('_', ' ')
        if transition.eviction:
            details = self._evicted(transition.eviction, tags)
        else:
            details = _details(transition, cluster_queue)
        if kind == 'pending':
            tags |= {'kueue_wait_cause': workload.cause, 'kueue_pending_reason': workload.pending_reason}
        elif kind == 'finished':
            tags['kueue_outcome'] = workload.outcome
        subject = inert(f'{workload.namespace}/{workload.name}')
        owner = f' ({workload.owner_kind} {workload.owner_name})' if workload.owner_kind else ''
        lines = [f'Workload {subject}{owner} {words}.', *filter(None, details)]
        return Event(
            kind,
            transition.time,
            _ALERTS.get(workload.outcome if kind == 'finished' else kind, 'info'),
            workload.uid,
            f'Kueue workload {shorten(subject, TITLE_LIMIT - len(f"Kueue workload  {words}"))} {words}',
            shorten(inert(*lines), TEXT_LIMIT),
            tags_of(tags),
            workload.namespace,
            workload.name,
            workload.queue,
            cluster_queue,
        )

    def _evicted(self, eviction: Eviction, tags: dict[str, object]) -> list[str]:
        why = eviction.preemption_reason
        lines = []
        if preempted := PREEMPTOR.match(eviction.message):
            why = why or next((name for text, name in _PREEMPTION_REASONS.items() if text in eviction.message), '')
            tags |= {'kueue_preemption_reason': why, 'kueue_preempted_by': preempted[1].replace('UNKNOWN', '')}
            if found := self._find(preempted[1]):
                who, where = f'{found[0].namespace}/{found[0].name} of LocalQueue {found[0].queue}', found[1]
            else:
                who, where = f'the Workload with UID {preempted[1]}', ''
            where = where or preempted[2]
            lines.append(f'Preempted by {who}' + (f' in ClusterQueue {where}.' if where else '.'))
        tags |= {'kueue_eviction_reason': eviction.reason, 'kueue_preemption_reason': why}
        lines.insert(0, f'Reason: {eviction.reason}' + (f' ({why}).' if why else '.'))
        if eviction.ran:
            gpus = sum(amount for name, _, amount in eviction.amounts if self._suffixes(name) == 'gpu') / 1000
            lost = f': {gpus * eviction.ran / 3600:.2f} GPU-hours ({gpus:g} x {eviction.ran} s)' if gpus else ''
            lines.append(f'Interrupted after {duration(eviction.ran)}{lost}.')
        if eviction.reason.startswith(('Deactivated', 'InactiveWorkload')):
            lines.append('It needs a person: it will not run again until spec.active is set to true.')
        if eviction.inferred:
            unknown = 'time is approximate' if eviction.message else 'time is approximate and its details are unknown'
            lines.append(f'This happened between two reads of the Workload, so its {unknown}.')
        return [*lines, eviction.message]


def _details(transition: Transition, cluster_queue: str) -> list[str]:
    workload, time = transition.workload, transition.time
    waited = f'Waited {duration(time - workload.waiting_since)}.' if workload.waiting_since else ''
    match transition.kind:
        case 'created':
            asked = tuple((name, '', amount) for name, _, amount in workload.amounts)
            return [f'Asks LocalQueue {workload.queue} for {describe(asked)}.']
        case 'pending':
            shortfalls = read_flavors(workload.pending_message).shortfalls
            return [
                f'It waits because {CAUSES[workload.cause].meaning}.',
                *(f'Short of {amount} {name} in flavor {flavor}.' for name, flavor, amount in shortfalls),
                f'Asks for {describe(workload.amounts)}.',
                CAUSES[workload.cause].advice,
                workload.pending_message,
            ]
        case 'quota_reserved' | 'admitted':
            return [waited, f'Holds {describe(workload.amounts)} in ClusterQueue {cluster_queue}.']
        case 'running':
            return [f'Its pods were ready {duration(time - workload.admitted)} after admission.']
        case 'finished':
            ran = workload.past_run + (time - workload.admitted if workload.admitted else 0)
            return [
                f'Outcome: {workload.outcome} ({workload.finish_reason}).',
                f'Ran for {duration(ran)}.' if ran or workload.admitted else '',
                workload.finish_message,
            ]
    state = f'held {describe(workload.amounts)}' if workload.phase else 'was waiting' if workload.cause else 'was idle'
    return [f'It was not seen to finish, so its outcome is unknown. It {state}.']
