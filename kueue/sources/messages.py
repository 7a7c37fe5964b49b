"""Reads Kueue's reasons and messages about a waiting Workload, in the wordings of v0.11 to v0.20."""

import re
from collections.abc import Mapping
from functools import lru_cache
from sys import intern

from ..kube.client import Json
from ..model.causes import Cause, Wait
from .fields import kept
from .flavor_messages import FlavorMessage, read_flavors

_LONGEST_MESSAGE = 32 * 1024  # The API's schema allows no more in a condition.
_FAILED_CHECK_STATES = ('Retry', 'Rejected')
_NO_REPLACEMENT_PODS = Wait(
    Cause.HELD, 'WaitingForReplacementPods', 'The pod group stays out of its queue until its pods are created again.'
)

# From v0.20, and before that with the gate UnadmittedWorkloadsObservability, the reason names the cause.
_BY_REASON = {
    'WaitingForQuota': Cause.WAITING_FOR_QUOTA,
    'ExceedsMaxQuota': Cause.EXCEEDS_MAX_QUOTA,
    'NoMatchingFlavor': Cause.NO_MATCHING_FLAVOR,
    'TopologyPlacementFailed': Cause.EXCEEDS_TOPOLOGY,
    'WaitingForPreemptedWorkloads': Cause.WAITING_FOR_PREEMPTION,
    'WaitingForPodsReady': Cause.HELD,
    'AdmissionGated': Cause.HELD,
    'OnHold': Cause.HELD,
}
# Each of these covers several causes, so it decides only if the message is unknown.
_BY_VAGUE_REASON = {
    '': Cause.NOT_EVALUATED,
    'PendingEvaluation': Cause.NOT_EVALUATED,
    'Deactivated': Cause.NOT_EVALUATED,  # It is left over after a reactivation.
    'Misconfigured': Cause.INVALID_REQUEST,
    'Inadmissible': Cause.INVALID_REQUEST,
    'Suspended': Cause.HELD,
    'Waiting': Cause.HELD,
}
# Requeued=False keeps an evicted Workload out of the queue, for the reason that it gives.
_BY_EVICTION = {
    'AdmissionCheck': Cause.ADMISSION_CHECK,
    'ClusterQueueStopped': Cause.QUEUE_INACTIVE,
    'LocalQueueStopped': Cause.QUEUE_INACTIVE,
}
_WRONG_NAMESPACE = re.compile(r"[Ww]orkload namespace doesn't match")
_DEVICE_CLAIM = re.compile(r'\[?spec\.podSets\[|.*(?:\bResourceClaim|\bDeviceClass|DRA)')
# The first pattern that matches the start of a message applies. Evictions come first, since they may quote anything.
_BY_MESSAGE = {
    # An eviction's message stays until the scheduler next looks at the Workload, and a passing error is retried.
    Cause.NOT_EVALUATED: r'(Preempted|Evicted|Replaced) (to|due to) |Exceeded the PodsReady timeout'
    r'|At least one admission|The (Local|Cluster)Queue is stopped|The workload is deactivated'
    r'|Workload (eviction triggered|was evicted|is pending evaluation)|Admitted variant was evicted|No variant is'
    r'|Bypassed scheduling evaluation|Failed to admit workload|Could not obtain workload namespace'
    r'|.*(waiting for quota reservation|failed to list (ResourceSlices|DeviceClasses))',
    Cause.QUEUE_MISSING: r"(Local|Cluster)Queue \S* (doesn't exist|not found)",
    Cause.QUEUE_INACTIVE: r'(Local|Cluster)Queue \S+ is (inactive|terminating|stopped)|invalid namespace selector',
    Cause.NO_MATCHING_FLAVOR: r'Target flavor is below|failed to assign flavors to pod set \S+ '
    r'(workload requires Topology|no (TAS )?flavor assigned|more than one (TAS )?flavor)',
    Cause.WAITING_FOR_QUOTA: r'Workload no longer fits',
    Cause.WAITING_FOR_PREEMPTION: r'Workload has overlapping preemption targets',
    Cause.ADMISSION_CHECK: r'The workload has failed admission checks',
    Cause.HELD: r'waiting for all admitted workloads|Admission is gated|Job is on hold|Workload requires preemption'
    r'|A more favorable variant',
    Cause.INVALID_REQUEST: rf'{_WRONG_NAMESPACE.pattern}|workload namespace \S+ does not exist|failed to assign flavors'
    rf"|resources (validation failed|didn't satisfy)|{_DEVICE_CLAIM.pattern}",
}
_MESSAGE = re.compile('|'.join(f'(?P<{cause}>{pattern})' for cause, pattern in _BY_MESSAGE.items()))


def decode_wait(conditions: Mapping[str, Json], status: Json, reserved: bool) -> Wait | None:
    """Say why an active Workload is not admitted, or return None if it is not waiting. `conditions` is by type."""
    checks = status.get('admissionChecks') or ()
    if reserved:
        reason = conditions.get('Admitted', {}).get('reason')
        unready = [check for check in checks if check.get('state') != 'Ready']
        parts = (status.get('admission') or {}).get('podSetAssignments') or ()
        unplaced = any(part.get('delayedTopologyRequest') == 'Pending' for part in parts)
        waits_for_nodes = not unready and (unplaced or reason == 'PendingDelayedTopologyRequests')
        cause = Cause.TOPOLOGY if waits_for_nodes else Cause.ADMISSION_CHECK
        return Wait(cause, reason and intern(reason), _describe_checks(unready))
    condition, requeued = conditions.get('QuotaReserved', {}), conditions.get('Requeued', {})
    if checks and (failed := [check for check in checks if check.get('state') in _FAILED_CHECK_STATES]):
        return Wait(Cause.ADMISSION_CHECK, intern(condition.get('reason') or '') or None, _describe_checks(failed))
    if conditions.get('WaitingForReplacementPods', {}).get('status') == 'True':
        return _NO_REPLACEMENT_PODS
    return read_wait(
        condition.get('reason') or '',
        (condition.get('message') or '')[:_LONGEST_MESSAGE],
        requeued.get('reason') if requeued.get('status') == 'False' else None,
        bool((status.get('requeueState') or {}).get('requeueAt')),
    )


@lru_cache(maxsize=1024)
def read_wait(reason: str, message: str, held_back_by: str | None = None, backing_off: bool = False) -> Wait | None:
    """Read QuotaReserved=False, given the reason of Requeued=False and whether a requeue time is set."""
    if reason == 'OnHold' and 'scaled to zero' in message:
        return None
    wait = Wait(Cause.OTHER, intern(reason) or None, kept(message))
    if flavors := read_flavors(message):
        return wait._replace(
            cause=_weigh(_BY_REASON.get(reason), flavors),
            ruled_out=flavors.ruled_out,
            shortfalls=flavors.shortfalls,
            too_small=flavors.too_small,
            fitting_share=flavors.fitting_share,
            from_flavors=True,
        )
    known = _MESSAGE.match(message)
    by_message = Cause(str(known.lastgroup)) if known else _BY_VAGUE_REASON.get(reason, Cause.OTHER)
    cause = _BY_REASON.get(reason, by_message)
    if cause in (Cause.NOT_EVALUATED, Cause.OTHER):
        cause = _BY_EVICTION.get(held_back_by or '') or (Cause.BACKOFF if backing_off else cause)
    invalid = cause is Cause.INVALID_REQUEST
    return wait._replace(
        cause=cause,
        never_queued=invalid and 'Inadmissible' in (reason, held_back_by),
        wrong_namespace=invalid and bool(_WRONG_NAMESPACE.match(message)),
    )


def _weigh(by_reason: Cause | None, flavors: FlavorMessage) -> Cause:
    """Decide between a detailed reason and the message, each of which can tell what the other cannot."""
    if by_reason is None:
        return flavors.cause
    if by_reason is Cause.EXCEEDS_TOPOLOGY:
        # Kueue tries only one flavor on empty nodes, and gives this reason even if another flavor is merely busy.
        if len({shortfall.flavor for shortfall in flavors.shortfalls}) > (0 if flavors.lacks_room else 1):
            return Cause.WAITING_FOR_QUOTA
        return flavors.cause if flavors.cause is Cause.INVALID_REQUEST else by_reason
    if by_reason in (Cause.WAITING_FOR_PREEMPTION, Cause.HELD) or flavors.cause is Cause.OTHER:
        return by_reason
    return flavors.cause


def _describe_checks(checks: list[Json]) -> str:
    described = (f'AdmissionCheck {c["name"]} is {c.get("state")}: {c.get("message") or ""}' for c in checks)
    return kept('; '.join(text.rstrip(': ') for text in described))
