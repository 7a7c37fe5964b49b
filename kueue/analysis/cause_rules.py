"""The rules that weigh what Kueue has said about a job against what the admission model finds."""

from ..model.causes import NEVER_CLEARS, QUEUED, Cause, Wait
from ..model.queues import ClusterQueue
from ..model.workload import Workload
from .admission import obstacles
from .admission.verdict import MissingInput, Start, Verdict

# Without one of these the model's figures for quota may be wrong in either direction.
_NEEDED_FOR_QUOTA = frozenset(
    {MissingInput.QUEUES, MissingInput.COHORTS, MissingInput.CHARGES, MissingInput.QUEUE_SETTING}
)
_CAUSES: dict[type, Cause] = {
    obstacles.QueueNotFound: Cause.QUEUE_MISSING,
    obstacles.QueueStopped: Cause.QUEUE_INACTIVE,
    obstacles.QueueInactive: Cause.QUEUE_INACTIVE,
    obstacles.CohortCycle: Cause.QUEUE_INACTIVE,
    obstacles.NamespaceNotSelected: Cause.INVALID_REQUEST,
    obstacles.RequestAboveLimit: Cause.INVALID_REQUEST,
    obstacles.InvalidTopologyRequest: Cause.INVALID_REQUEST,
    obstacles.ResourceNotCovered: Cause.NO_MATCHING_FLAVOR,
    obstacles.NoMatchingFlavor: Cause.NO_MATCHING_FLAVOR,
    obstacles.ExceedsQuota: Cause.EXCEEDS_MAX_QUOTA,
    obstacles.QuotaInUse: Cause.WAITING_FOR_QUOTA,
}


def cause_of_obstacle(obstacle: obstacles.Obstacle) -> Cause:
    """Return the cause under which an obstacle is counted."""
    if isinstance(obstacle, obstacles.NoRoom):
        return Cause.EXCEEDS_TOPOLOGY if obstacle.even_if_empty else Cause.TOPOLOGY
    return _CAUSES[type(obstacle)]


def lacks_nodes(verdict: Verdict) -> bool:
    """Tell whether Kueue places the job on nodes that the model could not see."""
    return MissingInput.NODES in verdict.missing or MissingInput.TOPOLOGIES in verdict.missing


def weigh(stated: Cause, spoken_for: Workload, verdict: Verdict, queue: ClusterQueue) -> Cause:
    """Decide between what Kueue has stated and what the model finds."""
    wait, obstacle = spoken_for.wait, verdict.obstacle
    found = cause_of_obstacle(obstacle) if obstacle else None
    assert wait
    if stated is Cause.EXCEEDS_TOPOLOGY and len(queue.flavors) > 1 and verdict.outcome is not Start.NEVER:
        # Kueue places a job in one flavor at a time, and may yet try another.
        return (found or Cause.TOPOLOGY) if not verdict.missing else stated
    if stated in QUEUED and wait.cause in NEVER_CLEARS and found is None and lacks_nodes(verdict):
        # The flavor that the message leaves out has the quota, so it was on its nodes that the job failed.
        return Cause.TOPOLOGY
    # Queues are read less often than Workloads, so a queue that seems missing may only be new.
    if stated in NEVER_CLEARS or found is None or found is Cause.QUEUE_MISSING:
        return stated
    if found is Cause.QUEUE_INACTIVE:  # Kueue leaves its last message in place when a cohort gets a cycle.
        return found
    if stated is Cause.WAITING_FOR_PREEMPTION:
        return stated
    certain = _NEEDED_FOR_QUOTA.isdisjoint(verdict.missing)
    if found is Cause.NO_MATCHING_FLAVOR and wait.too_small:  # The model was only told that those are ruled out.
        found = Cause.EXCEEDS_MAX_QUOTA
    if found in NEVER_CLEARS:
        return found if certain and not _contradicts(wait, spoken_for, obstacle) else stated
    kueue_named_it = wait.from_flavors and stated is wait.cause
    return stated if kueue_named_it or not certain else found


def _contradicts(wait: Wait, workload: Workload, obstacle: obstacles.Obstacle | None) -> bool:
    """Tell whether Kueue has got past the point at which the model says the job must always fail.

    Kueue stops at the first pod set or resource that fails, and up to v0.19 it words full nodes like too few nodes. So
    "busy" is no proof that the job can ever start.
    """
    if not wait.from_flavors or len(workload.pod_sets) > 1:
        return False
    if isinstance(obstacle, obstacles.ExceedsQuota | obstacles.NoMatchingFlavor | obstacles.ResourceNotCovered):
        return wait.cause is Cause.TOPOLOGY or any(short.resource == obstacle.resource for short in wait.shortfalls)
    return False


def fits_now(stated: Cause, verdict: Verdict) -> bool:
    """The model may overrule a refusal of Kueue's only if it has seen all that Kueue saw."""
    if verdict.outcome is not Start.NOW:
        return False
    if stated is Cause.TOPOLOGY and all(part.domain is None for part in verdict.pod_sets):
        return False
    return stated is Cause.NOT_EVALUATED or _NEEDED_FOR_QUOTA.isdisjoint(verdict.missing)
