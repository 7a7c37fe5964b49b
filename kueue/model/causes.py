"""Why a Workload waits: one closed set of causes for every Kueue release."""

from enum import StrEnum
from typing import NamedTuple


class Cause(StrEnum):
    """The values of the kueue_wait_cause tag, from the closest to starting to the furthest."""

    ADMISSION_CHECK = 'admission_check'
    WAITING_FOR_PREEMPTION = 'waiting_for_preemption'
    WAITING_FOR_QUOTA = 'waiting_for_quota'
    TOPOLOGY = 'topology'
    NOT_EVALUATED = 'not_evaluated'
    BACKOFF = 'backoff'
    HELD = 'held'
    OTHER = 'other'
    QUEUE_INACTIVE = 'queue_inactive'
    QUEUE_MISSING = 'queue_missing'
    EXCEEDS_MAX_QUOTA = 'exceeds_max_quota'
    NO_MATCHING_FLAVOR = 'no_matching_flavor'
    INVALID_REQUEST = 'invalid_request'

    @property
    def meaning(self) -> str:
        """The end of the sentence "It waits because ..."."""
        return _TEXTS[self][0]

    @property
    def advice(self) -> str:
        """What the job's owner can do about it."""
        return _TEXTS[self][1]

    @property
    def rank(self) -> int:
        """How far the job is from starting. A lower rank is closer."""
        return _RANKS[self]


_RANKS = {cause: rank for rank, cause in enumerate(Cause)}
_TEXTS = {
    Cause.ADMISSION_CHECK: (
        'an admission check has not passed',
        "Look at the check's controller, for example the node autoscaler behind a ProvisioningRequest.",
    ),
    Cause.WAITING_FOR_PREEMPTION: (
        'the jobs that it preempts have not stopped yet',
        'Wait. If this lasts, look for preempted pods that are slow to terminate.',
    ),
    Cause.WAITING_FOR_QUOTA: (
        'the quota that it needs is in use',
        'Wait, ask for less, use a higher priority class, or have the quota raised.',
    ),
    Cause.TOPOLOGY: (
        'no topology domain has room for its pods',
        'Wait for nodes to free up, or relax the required topology level.',
    ),
    Cause.NOT_EVALUATED: (
        'Kueue has not evaluated it yet',
        'It is probably behind the head of a StrictFIFO queue, or behind an identical job that does not fit.',
    ),
    Cause.BACKOFF: (
        'it is backing off after an eviction',
        'It is requeued by itself. Find out why it was evicted, or the same will happen again.',
    ),
    Cause.HELD: (
        'it is on hold',
        'Release the hold or the admission gate, or wait until the jobs admitted before it are ready.',
    ),
    Cause.OTHER: (
        'of a reason that this check does not know',
        "Read Kueue's message.",
    ),
    Cause.QUEUE_INACTIVE: (
        'its queue is stopped or inactive',
        "Read the Active condition of the LocalQueue and its ClusterQueue: it names the stop policy or what's missing.",
    ),
    Cause.QUEUE_MISSING: (
        'its queue does not exist',
        'Correct the kueue.x-k8s.io/queue-name label, or create the queue.',
    ),
    Cause.EXCEEDS_MAX_QUOTA: (
        'it asks for more than its queue can ever give',
        'Ask for less, use another queue, or have the quota or the borrowing limit raised.',
    ),
    Cause.NO_MATCHING_FLAVOR: (
        'no flavor of its queue matches it',
        "Compare the job's resources, node selector and tolerations with the ClusterQueue's flavors.",
    ),
    Cause.INVALID_REQUEST: (
        'its request is not valid here',
        "Correct what Kueue's message names: a resource, a LimitRange or the ClusterQueue's namespace selector.",
    ),
}
# These clear with time alone, as quota frees up.
QUEUED = frozenset({Cause.WAITING_FOR_PREEMPTION, Cause.WAITING_FOR_QUOTA, Cause.TOPOLOGY, Cause.NOT_EVALUATED})


class Shortfall(NamedTuple):
    """How much more of a resource a busy flavor would need, as the quantity that Kueue wrote."""

    resource: str
    flavor: str
    quantity: str


class Wait(NamedTuple):
    """What Kueue has said about a Workload's current wait. The checkpoint stores it."""

    cause: Cause
    reason: str | None = None
    message: str = ''
    ruled_out: frozenset[str] = frozenset()  # flavors that the message says can never take the job
    shortfalls: tuple[Shortfall, ...] = ()
