"""Migrates the records of a format 1 checkpoint, which stored fields by position, with '' and 0 for a missing value."""

from collections import Counter
from sys import intern
from typing import Any

from ...model.amounts import summed
from ...model.causes import Cause, Wait
from ...model.workload import Eviction, Owner, Workload
from ...sources.evictions import read_eviction_message
from ...sources.messages import read_wait
from ...state.history import Run
from ...state.job import Job, first_sight
from ...state.transitions import TransitionKind
from ..events import Event

_WORKLOAD_FIELDS = (
    *('uid', 'namespace', 'name', 'queue', 'created', 'written', 'status_written', 'deleting', 'priority'),
    *('priority_class', 'owner_kind', 'owner_name', 'amounts', 'cluster_queue', 'reserved', 'admitted', 'ready'),
    *('reports_readiness', 'past_run', 'cause', 'waiting_since', 'pending_reason', 'pending_message', 'evicted'),
    *('recovered', 'eviction_reason', 'preemption_reason', 'eviction_message', 'evictions', 'finished', 'outcome'),
    *('finish_reason', 'finish_message', 'parent', 'replaces', 'billed'),
)
_DEFAULT_ORIGIN = 'multikueue'  # Format 1 only says that a Workload is a copy.


def job(stored: list[Any]) -> Job:
    """Format 1 has no labels, pod sets or admission checks. `refresh.refreshed` adds them from a list."""
    fields, cluster_queue, announced_cause, has_run, transitions, open_flavors, superseded = stored
    values = [intern(value) if isinstance(value, str) else value for value in fields]
    workload = _workload(dict(zip(_WORKLOAD_FIELDS, values, strict=True)))
    return first_sight(workload._replace(busy_flavors=tuple(open_flavors)))._replace(
        last_cluster_queue=cluster_queue or None,
        transitions=transitions,
        announced_cause=Cause(announced_cause) if announced_cause else None,
        announced_running=has_run,
        superseded=superseded,
    )


def event(stored: list[Any]) -> Event:
    kind, at, alert_type, uid, title, text, tags, namespace, name, local_queue, cluster_queue = stored
    where = namespace, name, local_queue or None, cluster_queue or None
    return Event(TransitionKind(kind), at, alert_type, uid, title, text, tuple(tags), *where)


def run(stored: list[Any]) -> Run:
    ended_at, started_at, (priority, amounts) = stored
    return Run(ended_at=ended_at, started_at=started_at, priority=priority, amounts=summed(map(tuple, amounts)))


def _workload(old: dict[str, Any]) -> Workload:
    """A finished Workload was stored as its UID alone, so the four fields about a finish are always empty."""
    counts: Counter[str] = Counter()
    for reason, count in old['evictions']:
        counts[reason] += count
    unready = old['reports_readiness'] and not old['ready']
    return Workload(
        uid=old['uid'],
        namespace=old['namespace'],
        name=old['name'],
        local_queue=old['queue'] or None,
        created_at=old['created'],
        written_at=old['written'] or None,
        status_written_at=old['status_written'] or None,
        deleting_at=old['deleting'] or None,
        priority=old['priority'],
        priority_class=old['priority_class'] or None,
        owner=Owner(old['owner_kind'], old['owner_name']) if old['owner_kind'] else None,
        active=bool(old['cause'] or old['reserved']),
        amounts=summed(map(tuple, old['amounts'])),
        cluster_queue=old['cluster_queue'] or None,
        reserved_at=old['reserved'] or None,
        admitted_at=old['admitted'] or None,
        ready_at=old['ready'] or None,
        unready_at=(old['status_written'] or old['created']) if unready else None,
        past_run_seconds=old['past_run'],
        wait=_wait(old) if old['cause'] else None,
        waiting_since=old['waiting_since'] or None,
        eviction=_eviction(old) if old['evicted'] or old['recovered'] else None,
        eviction_counts=tuple(counts.items()),
        parent_uid=old['parent'] or None,
        replaces=old['replaces'] or None,
        origin=None if old['billed'] else _DEFAULT_ORIGIN,
    )


def _wait(old: dict[str, Any]) -> Wait:
    cause, reason, message = Cause(old['cause']), old['pending_reason'], old['pending_message']
    return (read_wait(reason, message) or Wait(cause, reason or None, message))._replace(cause=cause)


def _eviction(old: dict[str, Any]) -> Eviction:
    eviction = read_eviction_message(old['eviction_message'])
    return eviction._replace(
        at=old['evicted'] or None,
        recovered_at=old['recovered'] or None,
        reason=old['eviction_reason'] or None,
        preemption_reason=old['preemption_reason'] or eviction.preemption_reason,
    )
