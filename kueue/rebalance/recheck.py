"""A last look at a pod just before its eviction, since the snapshot behind the plan may be minutes old by then."""

from collections.abc import Sequence

from ..kube.client import Client, path_of
from ..kube.listing import read_list
from ..model.detailed_pods import DetailedPod
from ..model.disruption import BatchJob
from ..sources.disruption import decode_job
from .evict import Answer, EvictionReply
from .planner.allowances import NO_OTHER_REPLICA, can_stand_in, needs_a_retry, needs_another_replica, no_retry_left
from .planner.policy import Policy
from .planner.protection import is_leaving, protection
from .planner.results import PlannedEviction


def recheck(
    client: Client, eviction: PlannedEviction, siblings: Sequence[DetailedPod], policy: Policy
) -> EvictionReply | None:
    """Why the pod must stay after all, or None. `siblings` are its owner's pods as they are now."""
    impact = eviction.impact
    pod = next((other for other in siblings if other.uid == eviction.pod.uid), None)
    if pod is None:  # The API server will say what became of it, and evicts no other pod of the same name.
        return None
    if reason := protection(pod, impact, policy, client.now()):
        return EvictionReply(Answer.GONE if is_leaving(pod) else Answer.REFUSED, reason)
    if needs_another_replica(impact, policy) and not any(can_stand_in(other, pod) for other in siblings):
        return EvictionReply(Answer.REFUSED, NO_OTHER_REPLICA)
    if impact.job and needs_a_retry(impact.job, policy):
        # A terminating pod is a failure that its Job may not have counted yet.
        uncounted = sum(other.terminating for other in siblings)
        if _retries_left(client, pod.namespace, impact.job) <= uncounted:
            return EvictionReply(Answer.REFUSED, no_retry_left(impact.job))
    return None


def _retries_left(client: Client, namespace: str, job: BatchJob) -> int:
    query = {'fieldSelector': f'metadata.name={job.name}'}  # The role may list Jobs, and need not be able to get one.
    jobs = read_list(client, path_of('batch/v1', 'jobs', namespace), decode_job, query).items
    return next((current.retries_left for current in jobs if current.uid == job.uid), 0)
