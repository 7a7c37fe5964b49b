"""The door: API versions, Kueue's quirks and raw dictionaries end here. Pod templates go no further."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from sys import intern
from typing import Any

from ..sources.pod_requests import pod_requests
from ..sources.quantity import LARGEST, milli
from . import causes
from .record import Amounts, Workload

Json = dict[str, Any]

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_MESSAGE_LIMIT = 4000
_OUTCOMES = {'Succeeded': 'succeeded', 'Failed': 'failed', 'FailedToStart': 'failed'}
_POD_GROUP_RESULT = re.compile(r'Pods succeeded: (\d+)/(\d+)')
_NOTHING: Json = {}


@lru_cache(maxsize=4096)
def seconds(timestamp: str | None) -> int:
    return int(datetime.fromisoformat(timestamp).timestamp()) if timestamp else 0


def decode(raw: Json) -> Workload:
    """Raises one of MALFORMED. `intern` both shares the strings that repeat and refuses what is not a string."""
    metadata, spec, status = raw['metadata'], raw['spec'], raw.get('status') or _NOTHING
    created = seconds(metadata['creationTimestamp'])
    conditions, since, status_written = {}, {}, 0
    for condition in status.get('conditions') or ():
        conditions[condition['type']] = condition
        when = seconds(condition.get('lastTransitionTime')) or created
        status_written = max(status_written, when)
        if condition['status'] == 'True':
            since[condition['type']] = when
    reserved, admitted, finished = since.get('QuotaReserved', 0), since.get('Admitted', 0), since.get('Finished', 0)
    admission = status.get('admission') or _NOTHING
    written = seconds(max([entry.get('time') or '' for entry in metadata.get('managedFields') or ()], default=''))
    priority = spec.get('priority')
    past_run = int(  # v1beta1 misspells it
        status.get('accumulatedPastExecutionTimeSeconds') or status.get('accumulatedPastExexcutionTimeSeconds') or 0
    )

    fields = _owner(metadata)
    if 'Evicted' in conditions:
        fields |= _eviction(conditions, since)
    if stats := status.get('schedulingStats'):
        fields['evictions'] = tuple((_stats_reason(e), int(e['count'])) for e in stats.get('evictions') or ())
    if finished:
        fields |= _finish(conditions['Finished'])
    elif not admitted and spec.get('active', True) and not (reserved and 'Evicted' in since):
        fields |= _wait(conditions, status, reserved)
    return Workload(
        str.__str__(metadata['uid']),
        intern(metadata['namespace']),
        str.__str__(metadata['name']),
        intern(spec.get('queueName') or ''),
        created,
        written and max(written, status_written),
        status_written,
        seconds(metadata.get('deletionTimestamp')),
        None if priority is None else int(priority),
        intern(spec.get('priorityClassName') or (spec.get('priorityClassRef') or _NOTHING).get('name') or ''),
        amounts=_held(spec, status, admission) if admission else _asked(spec, status),
        cluster_queue=intern(admission.get('clusterQueue') or ''),
        reserved=reserved,
        admitted=admitted,
        ready=since.get('PodsReady', 0),
        reports_readiness='PodsReady' in conditions,
        past_run=past_run,
        waiting_since=_waiting_since(conditions, created, reserved) if past_run or 'Evicted' in conditions else created,
        **fields,
    )


def _message(condition: Json) -> str:
    return intern((condition.get('message') or '')[:_MESSAGE_LIMIT])


def _reason(condition: Json) -> str:
    return intern(condition.get('reason') or '')


def _owner(metadata: Json) -> Json:
    fields: Json = {}
    annotations = metadata.get('annotations') or _NOTHING
    if owners := metadata.get('ownerReferences'):
        owner = next((o for o in owners if o.get('controller')), owners[0])
        fields = {'owner_kind': intern(owner['kind']), 'owner_name': str.__str__(owner['name'])}
        if owner['kind'] == 'Workload':
            fields['parent'] = intern(owner['uid'])
    if name := annotations.get('kueue.x-k8s.io/job-owner-name'):
        kind = annotations.get('kueue.x-k8s.io/job-owner-gvk', '').rpartition('Kind=')[2]
        fields |= {'owner_kind': intern(kind), 'owner_name': intern(name)}
    elif annotations.get('kueue.x-k8s.io/is-group-workload') == 'true' and fields.get('owner_kind', 'Pod') == 'Pod':
        fields |= {'owner_kind': 'PodGroup', 'owner_name': metadata['name']}  # every pod is an owner; none is the job
    if replaced := annotations.get('kueue.x-k8s.io/workload-slice-replacement-for'):
        fields['replaces'] = replaced.rpartition('/')[2]
    if 'kueue.x-k8s.io/multikueue-origin' in (metadata.get('labels') or _NOTHING):
        fields['billed'] = False
    return fields


def _eviction(conditions: dict[str, Json], since: dict[str, int]) -> Json:
    condition = conditions['Evicted']
    message = _message(condition).removeprefix('Previously: ')
    if 'Evicted' not in since:
        return {'recovered': seconds(condition.get('lastTransitionTime')), 'eviction_message': message}
    return {
        'evicted': since['Evicted'],
        'eviction_reason': _reason(condition),
        'preemption_reason': _reason(conditions['Preempted']) if 'Preempted' in since else '',
        'eviction_message': message,
    }


def _stats_reason(entry: Json) -> str:
    """As the Evicted condition spells it. From v0.14 the counters split off a deactivation's cause."""
    reason, cause = entry['reason'], entry.get('underlyingCause')
    return intern(f'DeactivatedDueTo{cause}' if reason == 'Deactivated' and cause else reason)


def _finish(condition: Json) -> Json:
    reason, message = _reason(condition), _message(condition)
    outcome = _OUTCOMES.get(reason, 'unknown')
    # Kueue marks a pod group Succeeded even when its pods failed.
    if (pods := _POD_GROUP_RESULT.match(message)) and int(pods[1]) < int(pods[2]):
        outcome = 'failed'
    return {
        'finished': seconds(condition.get('lastTransitionTime')) or 1,
        'outcome': outcome,
        'finish_reason': reason,
        'finish_message': message,
    }


def _wait(conditions: dict[str, Json], status: Json, reserved: int) -> Json:
    if reserved:
        checks = [c for c in status.get('admissionChecks') or () if c.get('state') != 'Ready']
        reason = _reason(conditions.get('Admitted', _NOTHING))
        message = '; '.join(
            f'AdmissionCheck {c["name"]} is {c.get("state")}: {_message(c)}'.strip(': ') for c in checks
        )
        cause = 'topology' if reason == 'PendingDelayedTopologyRequests' and not checks else 'admission_check'
    else:
        condition = conditions.get('QuotaReserved', _NOTHING)
        reason, message = _reason(condition), _message(condition)
        requeued = conditions.get('Requeued', _NOTHING)
        cause = causes.cause_of(
            reason,
            message,
            held_back_by=_reason(requeued) if requeued.get('status') == 'False' else '',
            backing_off=bool((status.get('requeueState') or _NOTHING).get('requeueAt')),
        )
    return {'cause': cause, 'pending_reason': reason, 'pending_message': message[:_MESSAGE_LIMIT]}


def _waiting_since(conditions: dict[str, Json], created: int, reserved: int) -> int:
    """For a Workload that has held quota, or been deactivated, before."""
    if reserved:
        return 0
    # Not Requeued's time, which stays at the first of several preemptions. But time spent deactivated is no wait.
    released = seconds(conditions.get('QuotaReserved', _NOTHING).get('lastTransitionTime'))
    requeued = conditions.get('Requeued', _NOTHING)
    reactivated = seconds(requeued.get('lastTransitionTime')) if requeued.get('reason') == 'Reactivated' else 0
    return max(created, released, reactivated)


def _pod_counts(spec: Json, status: Json) -> dict[str, int]:
    counts = {pod_set.get('name', 'main'): pod_set.get('count', 1) for pod_set in spec['podSets']}
    for returned in status.get('reclaimablePods') or ():
        counts[returned['name']] = max(counts.get(returned['name'], 0) - returned['count'], 0)
    return counts


def _held(spec: Json, status: Json, admission: Json) -> Amounts:
    """Kueue does not rewrite resourceUsage when pods are handed back or a job scales down."""
    counts, parts = _pod_counts(spec, status), []
    for part in admission.get('podSetAssignments') or ():
        needed, flavors = counts.get(part.get('name', 'main'), 0), part.get('flavors') or _NOTHING
        granted = part.get('count') or needed or 1
        for resource, total in (part.get('resourceUsage') or _NOTHING).items():
            parts.append((resource, flavors.get(resource, ''), milli(total) * min(granted, needed) // granted))
    return summed(parts)


def _asked(spec: Json, status: Json) -> Amounts:
    if written := status.get('resourceRequests'):
        return summed((name, '', milli(total)) for p in written for name, total in (p.get('resources') or {}).items())
    counts = _pod_counts(spec, status)
    return summed(
        (resource, '', amount * counts[pod_set.get('name', 'main')])
        for pod_set in spec['podSets']
        for resource, amount in pod_requests(pod_set['template'].get('spec') or _NOTHING).items()
    )


def summed(parts: Iterable[tuple[str, str, int]]) -> Amounts:
    return _summed(tuple(parts))


@lru_cache(maxsize=4096)  # jobs come in few shapes, and equal ones then share their memory
def _summed(parts: Amounts) -> Amounts:
    totals: dict[tuple[str, str], int] = {}
    for resource, flavor, amount in parts:
        key = intern(resource), intern(flavor)
        totals[key] = totals.get(key, 0) + amount
    return tuple((*key, min(int(amount), LARGEST)) for key, amount in sorted(totals.items()) if amount > 0)
