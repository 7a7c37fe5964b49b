"""Why a Workload waits: one closed set of causes for every Kueue release."""

from enum import StrEnum
from typing import NamedTuple


class Cause(StrEnum):
    """The values of the kueue_wait_cause tag, from the closest to starting to the furthest."""

    ADMISSION_CHECK = 'admission_check'
    WAITING_FOR_PREEMPTION = 'waiting_for_preemption'
    BLOCKED_BY_HEAD = 'blocked_by_head'
    WAITING_FOR_QUOTA = 'waiting_for_quota'
    TOPOLOGY = 'topology'
    NOT_EVALUATED = 'not_evaluated'
    BACKOFF = 'backoff'
    HELD = 'held'
    OTHER = 'other'
    QUEUE_INACTIVE = 'queue_inactive'
    QUEUE_MISSING = 'queue_missing'
    EXCEEDS_TOPOLOGY = 'exceeds_topology'
    EXCEEDS_MAX_QUOTA = 'exceeds_max_quota'
    NO_MATCHING_FLAVOR = 'no_matching_flavor'
    INVALID_REQUEST = 'invalid_request'

    @property
    def meaning(self) -> str:
        """The end of the sentence "It waits because ..."."""
        return _WORDING[self].meaning

    @property
    def advice(self) -> str:
        """What the job's owner can do about it."""
        return _WORDING[self].advice

    @property
    def rank(self) -> int:
        """How far the job is from starting. A lower rank is closer."""
        return _RANKS[self]


# These clear with time alone, as other jobs end.
QUEUED = frozenset(
    {Cause.WAITING_FOR_PREEMPTION, Cause.BLOCKED_BY_HEAD, Cause.WAITING_FOR_QUOTA, Cause.TOPOLOGY, Cause.NOT_EVALUATED}
)
# Kueue keeps trying these jobs, but none starts until a person changes the job or the cluster.
NEVER_CLEARS = frozenset(
    {Cause.EXCEEDS_TOPOLOGY, Cause.EXCEEDS_MAX_QUOTA, Cause.NO_MATCHING_FLAVOR, Cause.INVALID_REQUEST}
)


class Shortfall(NamedTuple):
    """How much more of a resource a busy flavor would need, as the quantity that Kueue wrote."""

    resource: str
    flavor: str
    quantity: str


class Wait(NamedTuple):
    """What Kueue has said about a Workload's current wait. The checkpoint stores it.

    The flavors are those of the pod set that is furthest from fitting, at the job's full size.
    """

    cause: Cause
    reason: str | None = None
    message: str = ''
    ruled_out: frozenset[str] = frozenset()  # Flavors that the message says can never take the job.
    shortfalls: tuple[Shortfall, ...] = ()
    too_small: frozenset[str] = frozenset()  # Those of `ruled_out` that only lack the quota.
    fitting_share: float | None = None  # The largest part of the request that one of `too_small` could ever hold.
    from_flavors: bool = False  # The scheduler tried this very job against the flavors of its queue.
    never_queued: bool = False  # Kueue refused its device claims before it reached the queue.
    wrong_namespace: bool = False  # This is the one failure that does not keep the head of a StrictFIFO queue.


class _Wording(NamedTuple):
    meaning: str
    advice: str


_RANKS = {cause: rank for rank, cause in enumerate(Cause)}
_WORDING = {
    Cause.ADMISSION_CHECK: _Wording(
        'an admission check has not passed',
        "Look at the check's controller, for example the node autoscaler behind a ProvisioningRequest.",
    ),
    Cause.WAITING_FOR_PREEMPTION: _Wording(
        'the jobs that it preempts have not stopped yet',
        'Wait. If this lasts, look for preempted pods that are slow to terminate.',
    ),
    Cause.BLOCKED_BY_HEAD: _Wording(
        'its StrictFIFO queue lets no job pass the first',
        'Wait for the first job, have that one changed or removed, or use a higher priority class.',
    ),
    Cause.WAITING_FOR_QUOTA: _Wording(
        'the quota that it needs is in use',
        'Wait, ask for less, use a higher priority class, or have the quota raised.',
    ),
    Cause.TOPOLOGY: _Wording(
        'no topology domain has room for its pods',
        'Wait for nodes to free up, or relax the required topology level.',
    ),
    Cause.NOT_EVALUATED: _Wording(
        'Kueue has not evaluated it yet',
        'Wait a moment. If this lasts, check that Kueue is running.',
    ),
    Cause.BACKOFF: _Wording(
        'it is backing off after an eviction',
        'It is requeued by itself. Find out why it was evicted, or the same will happen again.',
    ),
    Cause.HELD: _Wording('it is on hold', "Lift the hold or the gate that Kueue's message names."),
    Cause.OTHER: _Wording('of a reason that this check does not know', "Read Kueue's message."),
    Cause.QUEUE_INACTIVE: _Wording(
        'its queue is stopped or inactive',
        'Have an administrator resume or repair the queue, or use another one.',
    ),
    Cause.QUEUE_MISSING: _Wording(
        'its queue does not exist',
        'Correct the kueue.x-k8s.io/queue-name label, or create the queue.',
    ),
    Cause.EXCEEDS_TOPOLOGY: _Wording(
        'no topology domain could hold its pods, even when empty',
        'Ask for fewer or smaller pods, require a wider topology level, or make more nodes eligible.',
    ),
    Cause.EXCEEDS_MAX_QUOTA: _Wording(
        'it asks for more than its queue can ever give',
        'Ask for less, use another queue, or have the quota or the borrowing limit raised.',
    ),
    Cause.NO_MATCHING_FLAVOR: _Wording(
        'no flavor of its queue matches it',
        "Compare the job's resources, node selector, tolerations and topology request with the ClusterQueue's flavors.",
    ),
    Cause.INVALID_REQUEST: _Wording(
        'its request is not valid here',
        "Correct what Kueue's message names, and submit the job again.",
    ),
}
