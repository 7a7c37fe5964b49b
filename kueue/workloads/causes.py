"""Why a Workload waits: one closed set of causes for every Kueue release."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple


class Cause(NamedTuple):
    meaning: str
    advice: str


# Ordered from the closest to starting to the furthest.
CAUSES = {
    'admission_check': Cause(
        'an admission check has not passed',
        "Look at the check's controller, for example the node autoscaler behind a ProvisioningRequest.",
    ),
    'waiting_for_preemption': Cause(
        'the jobs that it preempts have not stopped yet',
        'Wait. If this lasts, look for preempted pods that are slow to terminate.',
    ),
    'waiting_for_quota': Cause(
        'the quota that it needs is in use',
        'Wait, ask for less, use a higher priority class, or have the quota raised.',
    ),
    'topology': Cause(
        'no topology domain has room for its pods',
        'Wait for nodes to free up, or relax the required topology level.',
    ),
    'not_evaluated': Cause(
        'Kueue has not evaluated it yet',
        'It is probably behind the head of a StrictFIFO queue, or behind an identical job that does not fit.',
    ),
    'backoff': Cause(
        'it is backing off after an eviction',
        'It is requeued by itself. Find out why it was evicted, or the same will happen again.',
    ),
    'held': Cause(
        'it is on hold',
        'Release the hold or the admission gate, or wait until the jobs admitted before it are ready.',
    ),
    'other': Cause('of a reason that this check does not know', "Read Kueue's message."),
    'queue_inactive': Cause(
        'its queue is stopped or inactive',
        "Read the Active condition of the LocalQueue and its ClusterQueue: it names the stop policy or what's missing.",
    ),
    'queue_missing': Cause(
        'its queue does not exist',
        'Correct the kueue.x-k8s.io/queue-name label, or create the queue.',
    ),
    'exceeds_max_quota': Cause(
        'it asks for more than its queue can ever give',
        'Ask for less, use another queue, or have the quota or the borrowing limit raised.',
    ),
    'no_matching_flavor': Cause(
        'no flavor of its queue matches it',
        "Compare the job's resources, node selector and tolerations with the ClusterQueue's flavors.",
    ),
    'invalid_request': Cause(
        'its request is not valid here',
        "Correct what Kueue's message names: a resource, a LimitRange or the ClusterQueue's namespace selector.",
    ),
}
# These clear with time alone, as quota frees up.
QUEUED = frozenset({'waiting_for_preemption', 'waiting_for_quota', 'topology', 'not_evaluated'})
_NO_FLAVOR_FITS = ('exceeds_max_quota', 'no_matching_flavor')

_BY_REASON = {
    'WaitingForQuota': 'waiting_for_quota',
    'ExceedsMaxQuota': 'exceeds_max_quota',
    'NoMatchingFlavor': 'no_matching_flavor',
    'TopologyPlacementFailed': 'topology',
    'WaitingForPreemptedWorkloads': 'waiting_for_preemption',
    'WaitingForPodsReady': 'held',
    'AdmissionGated': 'held',
    'OnHold': 'held',
}
# These cover several causes, which only the message tells apart.
_BY_VAGUE_REASON = {
    '': 'not_evaluated',
    'PendingEvaluation': 'not_evaluated',
    'Deactivated': 'not_evaluated',  # left over after a reactivation
    'Misconfigured': 'invalid_request',
    'Suspended': 'held',
    'Waiting': 'held',
}
# Requeued=False keeps an evicted Workload out of the queue.
_BY_EVICTION = {
    'AdmissionCheck': 'admission_check',
    'ClusterQueueStopped': 'queue_inactive',
    'LocalQueueStopped': 'queue_inactive',
}
_BY_MESSAGE = {
    'queue_missing': r"(Local|Cluster)Queue \S* (doesn't exist|not found)",
    'queue_inactive': r'(Local|Cluster)Queue \S+ is (inactive|terminating|stopped)',
    'invalid_request': r"[Ww]orkload namespace doesn't match|resources (validation failed|didn't satisfy)"
    r'|failed to assign flavors|.*\b(ResourceClaim|DeviceClass|DRA)',
    'waiting_for_quota': r'Workload no longer fits',
    'waiting_for_preemption': r'Workload has overlapping preemption targets|Workload requires preemption',
    'admission_check': r'The workload has failed admission checks',
    'held': r'waiting for all admitted workloads|Admission is gated|Job is on hold',
    # An eviction's message stays until the scheduler next looks at the Workload.
    'not_evaluated': r'(Preempted|Evicted|Replaced) (to|due to) |Exceeded the PodsReady timeout|At least one admission'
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


class Flavors(NamedTuple):
    """What a "couldn't assign flavors" message says."""

    cause: str
    ruled_out: frozenset[str]
    shortfalls: tuple[tuple[str, str, str], ...]  # (resource, flavor, quantity) where the flavor is merely busy


def cause_of(reason: str, message: str, held_back_by: str = '', backing_off: bool = False) -> str:
    """From QuotaReserved=False, the reason of Requeued=False, and whether a requeue time is set."""
    cause = _stated(reason, message)
    if cause in ('not_evaluated', 'other'):
        return _BY_EVICTION.get(held_back_by) or ('backoff' if backing_off else cause)
    return cause


@lru_cache(maxsize=1024)
def _stated(reason: str, message: str) -> str:
    detailed, read = _BY_REASON.get(reason), read_flavors(message).cause
    if detailed:
        return read if detailed in _NO_FLAVOR_FITS and read == 'waiting_for_quota' else detailed
    if read:
        return read
    if match := _MESSAGE.match(message):
        return str(match.lastgroup)
    return _BY_VAGUE_REASON.get(reason, 'other')


@lru_cache(maxsize=1024)
def read_flavors(message: str) -> Flavors:
    pod_sets = [_read_pod_set(text) for text in message.split(_POD_SET)[1:]]
    if not pod_sets:
        return Flavors('', frozenset(), ())
    worst = max((pod_set.cause for pod_set in pod_sets), key=rank)  # every pod set must fit
    if _PREEMPTING.search(message):
        worst = 'waiting_for_preemption'
    ruled_out = next((pod_set.ruled_out for pod_set in pod_sets if pod_set.cause == worst), frozenset())
    return Flavors(worst, ruled_out, tuple(shortfall for pod_set in pod_sets for shortfall in pod_set.shortfalls))


def _read_pod_set(text: str) -> Flavors:
    too_big = {flavor for _, flavor in _TOO_BIG.findall(text)}
    ruled_out = frozenset(too_big | {''.join(names) for names in _MISMATCH.findall(text)})
    shortfalls = tuple(shortfall for shortfall in _BUSY.findall(text) if shortfall[1] not in ruled_out)
    if _NO_RESOURCE.search(text):
        return Flavors('no_matching_flavor', frozenset(), ())
    if shortfalls:
        cause = 'waiting_for_quota'
    elif _NO_ROOM.search(text):
        cause = 'topology'
    elif too_big:
        cause = 'exceeds_max_quota'
    elif 'TopologyAwareScheduling' in text:
        cause = 'topology'
    else:
        cause = 'no_matching_flavor' if ruled_out else 'other'
    return Flavors(cause, ruled_out, shortfalls)


def another_flavor_may_fit(
    cause: str, message: str, groups: Iterable[Collection[str]] | None, open_before: Collection[str]
) -> bool:
    """Kueue resumes its search after the last flavor that it tried, so a message may leave out one that is only busy.

    `groups` are the ClusterQueue's sets of flavors that stand in for each other. Where they are unknown, the flavors
    that were only busy at the last attempt do.
    """
    if cause not in _NO_FLAVOR_FITS or not (ruled_out := read_flavors(message).ruled_out):
        return False
    if groups is None:
        return bool(open_before) and ruled_out.isdisjoint(open_before)
    return any(not ruled_out.isdisjoint(flavors) and not ruled_out.issuperset(flavors) for flavors in groups)


_RANK = {cause: rank for rank, cause in enumerate(CAUSES)}


def rank(cause: str) -> int:
    return _RANK[cause]
