"""Reads Kueue's reasons and messages about a waiting Workload."""

import re
from collections.abc import Mapping
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from ..kube.client import Json
from ..model.causes import Cause, Shortfall, Wait
from .fields import kept

_NO_FLAVOR_FITS = (Cause.EXCEEDS_MAX_QUOTA, Cause.NO_MATCHING_FLAVOR)
_BY_REASON = {
    'WaitingForQuota': Cause.WAITING_FOR_QUOTA,
    'ExceedsMaxQuota': Cause.EXCEEDS_MAX_QUOTA,
    'NoMatchingFlavor': Cause.NO_MATCHING_FLAVOR,
    'TopologyPlacementFailed': Cause.TOPOLOGY,
    'WaitingForPreemptedWorkloads': Cause.WAITING_FOR_PREEMPTION,
    'WaitingForPodsReady': Cause.HELD,
    'AdmissionGated': Cause.HELD,
    'OnHold': Cause.HELD,
}
# These cover several causes, which only the message tells apart.
_BY_VAGUE_REASON = {
    '': Cause.NOT_EVALUATED,
    'PendingEvaluation': Cause.NOT_EVALUATED,
    'Deactivated': Cause.NOT_EVALUATED,  # left over after a reactivation
    'Misconfigured': Cause.INVALID_REQUEST,
    'Suspended': Cause.HELD,
    'Waiting': Cause.HELD,
}
# Requeued=False keeps an evicted Workload out of the queue.
_BY_EVICTION = {
    'AdmissionCheck': Cause.ADMISSION_CHECK,
    'ClusterQueueStopped': Cause.QUEUE_INACTIVE,
    'LocalQueueStopped': Cause.QUEUE_INACTIVE,
}
_BY_MESSAGE = {
    Cause.QUEUE_MISSING: r"(Local|Cluster)Queue \S* (doesn't exist|not found)",
    Cause.QUEUE_INACTIVE: r'(Local|Cluster)Queue \S+ is (inactive|terminating|stopped)',
    Cause.INVALID_REQUEST: r"[Ww]orkload namespace doesn't match|resources (validation failed|didn't satisfy)"
    r'|failed to assign flavors|.*\b(ResourceClaim|DeviceClass|DRA)',
    Cause.WAITING_FOR_QUOTA: r'Workload no longer fits',
    Cause.WAITING_FOR_PREEMPTION: r'Workload has overlapping preemption targets|Workload requires preemption',
    Cause.ADMISSION_CHECK: r'The workload has failed admission checks',
    Cause.HELD: r'waiting for all admitted workloads|Admission is gated|Job is on hold',
    # An eviction's message stays until the scheduler next looks at the Workload.
    Cause.NOT_EVALUATED: r'(Preempted|Evicted|Replaced) (to|due to) |Exceeded the PodsReady timeout'
    r'|At least one admission'
    r'|The (Local|Cluster)Queue is stopped|The workload is deactivated|Workload eviction triggered'
    r'|Workload is pending evaluation|Bypassed scheduling evaluation|.*waiting for quota reservation',
}
_MESSAGE = re.compile('|'.join(f'(?P<{cause}>{pattern})' for cause, pattern in _BY_MESSAGE.items()))

_POD_SET = "couldn't assign flavors to pod set "
_BUSY = re.compile(r'insufficient unused quota (?:in cohort )?for (\S+) in flavor ([^\s,]+), (\S+) more needed')
_TOO_BIG = re.compile(r'insufficient quota for (\S+) in flavor ([^\s,]+), [^,;]*maximum capacity')
_MISMATCH = re.compile(
    r"flavor (\S+) (?:not found|doesn't match node affinity|due to )"
    r'|untolerated taint .*? in flavor ([^\s,;]*[^\s,;.])'
    r'|Flavor "([^"]+)" (?:does not support|supports only|does not contain)'
)
_NO_RESOURCE = re.compile(r'resource \S+ unavailable in ClusterQueue')
_NO_ROOM = re.compile(r'topology "[^"]*" (?:allows|doesn\'t allow) to fit|no topology domains')
_PREEMPTING = re.compile(r'\. (?:Pending the (?:preemption|migration) of|Preempting \d+ workload)')


class _FlavorReport(NamedTuple):
    """What a "couldn't assign flavors" message says."""

    cause: Cause | None
    ruled_out: frozenset[str]
    shortfalls: tuple[Shortfall, ...]


def decode_wait(conditions: Mapping[str, Json], status: Json, reserved: bool) -> Wait | None:
    """Say why an active Workload is not admitted, or return None if it is not waiting. `conditions` is by type."""
    if reserved:
        checks = [check for check in status.get('admissionChecks') or () if check.get('state') != 'Ready']
        reason = conditions.get('Admitted', {}).get('reason')
        message = '; '.join(
            f'AdmissionCheck {check["name"]} is {check.get("state")}: {check.get("message") or ""}'.strip(': ')
            for check in checks
        )
        cause = Cause.TOPOLOGY if reason == 'PendingDelayedTopologyRequests' and not checks else Cause.ADMISSION_CHECK
        return Wait(cause, reason and intern(reason), kept(message))
    condition, requeued = conditions.get('QuotaReserved', {}), conditions.get('Requeued', {})
    return read_wait(
        condition.get('reason') or '',
        condition.get('message') or '',
        held_back_by=requeued.get('reason') if requeued.get('status') == 'False' else None,
        backing_off=bool((status.get('requeueState') or {}).get('requeueAt')),
    )


@lru_cache(maxsize=1024)
def read_wait(reason: str, message: str, held_back_by: str | None = None, backing_off: bool = False) -> Wait | None:
    """Read QuotaReserved=False, given the reason of Requeued=False and whether a requeue time is set."""
    if reason == 'OnHold' and 'scaled to zero' in message:
        return None
    cause, flavors = _stated(reason, message), _read_flavors(message)
    if cause in (Cause.NOT_EVALUATED, Cause.OTHER):
        cause = _BY_EVICTION.get(held_back_by or '') or (Cause.BACKOFF if backing_off else cause)
    return Wait(cause, intern(reason) or None, kept(message), flavors.ruled_out, flavors.shortfalls)


def _stated(reason: str, message: str) -> Cause:
    detailed, read = _BY_REASON.get(reason), _read_flavors(message).cause
    if detailed:
        return read if detailed in _NO_FLAVOR_FITS and read == Cause.WAITING_FOR_QUOTA else detailed
    if read:
        return read
    if match := _MESSAGE.match(message):
        return Cause(str(match.lastgroup))
    return _BY_VAGUE_REASON.get(reason, Cause.OTHER)


@lru_cache(maxsize=1024)
def _read_flavors(message: str) -> _FlavorReport:
    pod_sets = [_read_pod_set(text) for text in message.split(_POD_SET)[1:]]
    if not pod_sets:
        return _FlavorReport(None, frozenset(), ())
    worst = max(
        (pod_set.cause or Cause.OTHER for pod_set in pod_sets), key=lambda cause: cause.rank
    )  # every pod set must fit
    if _PREEMPTING.search(message):
        worst = Cause.WAITING_FOR_PREEMPTION
    ruled_out = next((pod_set.ruled_out for pod_set in pod_sets if pod_set.cause == worst), frozenset())
    return _FlavorReport(worst, ruled_out, tuple(shortfall for pod_set in pod_sets for shortfall in pod_set.shortfalls))


def _read_pod_set(text: str) -> _FlavorReport:
    too_big = {flavor for _, flavor in _TOO_BIG.findall(text)}
    ruled_out = frozenset(too_big | {''.join(names) for names in _MISMATCH.findall(text)})
    shortfalls = tuple(Shortfall(*shortfall) for shortfall in _BUSY.findall(text) if shortfall[1] not in ruled_out)
    if _NO_RESOURCE.search(text):
        return _FlavorReport(Cause.NO_MATCHING_FLAVOR, frozenset(), ())
    if shortfalls:
        cause = Cause.WAITING_FOR_QUOTA
    elif _NO_ROOM.search(text):
        cause = Cause.TOPOLOGY
    elif too_big:
        cause = Cause.EXCEEDS_MAX_QUOTA
    elif 'TopologyAwareScheduling' in text:
        cause = Cause.TOPOLOGY
    else:
        cause = Cause.NO_MATCHING_FLAVOR if ruled_out else Cause.OTHER
    return _FlavorReport(cause, ruled_out, shortfalls)
