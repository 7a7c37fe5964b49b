"""A transition as a Datadog event: its title, alert type and tags. `event_text` writes the body."""

import re
from typing import NamedTuple

from ..model.workload import Outcome
from ..state.transitions import Transition, TransitionKind
from ..text import printable, shorten, tags_of
from .event_text import EventContext, event_lines

TITLE_LIMIT = 100
TEXT_LIMIT = 4000
_ALERT_TYPES: dict[TransitionKind | Outcome, str] = {
    TransitionKind.PENDING: 'warning',
    TransitionKind.EVICTED: 'warning',
    Outcome.SUCCEEDED: 'success',
    Outcome.FAILED: 'error',
}
# Where the kind of transition alone would say something false.
_VERBS = {
    (TransitionKind.FINISHED, Outcome.RESIZED): 'resized',
    (TransitionKind.DELETED, Outcome.RESIZED): 'resized',
    (TransitionKind.FINISHED, Outcome.CANCELLED): 'cancelled',
    (TransitionKind.DELETED, Outcome.UNKNOWN): 'vanished',
}
_MARKUP = re.compile(r'%%+|\](?=[(\[:])|[`*<]')
# What takes the place of a match, by its first character.
_DEFUSED = {'%': '%', ']': '] ', '`': "'", '*': '+', '<': '< '}


class Event(NamedTuple):
    """An event that is ready to send. The checkpoint stores unsent ones, so a new field needs a default."""

    kind: TransitionKind
    at: int
    alert_type: str
    uid: str
    title: str
    text: str
    tags: tuple[str, ...]
    # These are for the Agent's tagger, which is asked when the event is sent.
    namespace: str
    name: str
    local_queue: str | None
    cluster_queue: str | None


def format_event(transition: Transition, context: EventContext, job_tags: tuple[str, ...]) -> Event:
    """Word a transition. `job_tags` are those of `JobTags`."""
    kind, workload = transition.kind, transition.workload
    outcome = transition.summary.outcome if transition.summary else None
    verb = (outcome and _VERBS.get((kind, outcome))) or kind.replace('_', ' ')
    subject = inert(f'{workload.namespace}/{workload.name}')
    owner = f' ({workload.owner.kind} {workload.owner.name})' if workload.owner else ''
    lines = [f'Workload {subject}{owner} {verb}.', *filter(None, event_lines(transition, context))]
    return Event(
        kind,
        transition.at,
        _ALERT_TYPES.get(outcome or kind, 'info'),
        workload.uid,
        f'Kueue workload {shorten(subject, TITLE_LIMIT - len(f"Kueue workload  {verb}"))} {verb}',
        shorten(inert(*lines), TEXT_LIMIT),
        _tags(transition, context.cluster_queue, outcome) + job_tags,
        workload.namespace,
        workload.name,
        workload.local_queue,
        context.cluster_queue,
    )


def inert(*lines: str) -> str:
    """Join lines, and defuse all that Datadog would take for a mention or for Markdown."""
    text = '\n'.join([line if line.isprintable() else printable(line) for line in lines]).replace('@', '(at)')
    if any(map(text.__contains__, _DEFUSED)):
        return _MARKUP.sub(lambda found: _DEFUSED[found[0][0]], text)
    return text


def _tags(transition: Transition, cluster_queue: str | None, outcome: Outcome | None) -> tuple[str, ...]:
    workload, owner = transition.workload, transition.workload.owner
    tags = {
        'kube_namespace': workload.namespace,
        'kueue_workload': workload.name,
        'kueue_workload_uid': workload.uid,
        'kueue_transition': transition.kind,
        'kueue_workload_event_index': transition.position,
        'kueue_local_queue': workload.local_queue,
        'kueue_cluster_queue': cluster_queue,
        'kueue_workload_priority': workload.priority,
        'kueue_workload_priority_class': workload.priority_class,
        'kueue_owner_kind': owner and owner.kind,
        'kueue_owner_name': owner and owner.name,
        'job_scheduler': 'kueue',
        'job_scheduler_workload': workload.name,
        'job_scheduler_queue': cluster_queue,
        'kueue_outcome': outcome,
    }
    if transition.cause and workload.wait:
        tags |= {'kueue_wait_cause': transition.cause, 'kueue_pending_reason': workload.wait.reason}
    if transition.interruption:
        eviction = transition.interruption.eviction
        tags |= {
            'kueue_eviction_reason': eviction.reason,
            'kueue_preemption_reason': eviction.preemption_reason,
            'kueue_preempted_by': eviction.preemptor_uid,
        }
    return tags_of(tags)
