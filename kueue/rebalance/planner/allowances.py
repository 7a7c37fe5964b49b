"""Limits that several pods draw on together: disruption budgets, a Job's retries, and an owner's replicas."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...model.detailed_pods import DetailedPod
from ...model.disruption import BatchJob, DisruptionBudget, FailureAction
from .impact import EvictionImpact
from .policy import Policy
from .protection import is_leaving
from .selector_index import SelectorIndex
from .snapshot import Snapshot

NO_OTHER_REPLICA = 'no other replica is ready to serve in its place'
# Kubernetes and Kueue set these labels, and they differ between pods that do the same work.
_SYSTEM_LABEL = re.compile(r'controller-revision-hash$|(?!app\.kubernetes\.io/)[^/]*\b(kubernetes|k8s)\.io/')


class Allowance(NamedTuple):
    """So many evictions among the pods that share `key`, and the reason to give once they are used up."""

    key: tuple[str, ...]
    size: int
    when_spent: str


def can_stand_in(sibling: DetailedPod, pod: DetailedPod) -> bool:
    """Whether another pod of the same owner is ready to serve in the pod's place.

    The labels count because a Service may select only some of an owner's pods, such as the one with role=primary.
    """
    if sibling.uid == pod.uid or not sibling.ready or is_leaving(sibling):
        return False
    return sibling.labels == pod.labels or _role(sibling) == _role(pod)


def _role(pod: DetailedPod) -> list[str]:
    """The labels by which a Service could tell the pod from its siblings."""
    return sorted(f'{key}={value}' for key, value in pod.labels.items() if not _SYSTEM_LABEL.match(key))


def needs_a_retry(job: BatchJob, policy: Policy) -> bool:
    return job.on_eviction is FailureAction.COUNT and not policy.evict_last_attempts


def no_retry_left(job: BatchJob) -> str:
    return f'it would fail Job {job.name}: backoffLimit leaves no retry'


def needs_another_replica(impact: EvictionImpact, policy: Policy) -> bool:
    return impact.is_replica and not policy.evict_last_replicas


class Allowances:
    """Knows which allowances a pod draws on, and how much of each the plan has spent."""

    def __init__(self, snapshot: Snapshot, policy: Policy) -> None:
        self._policy = policy
        self._budgets: defaultdict[str, SelectorIndex[DisruptionBudget]] = defaultdict(SelectorIndex)
        for budget in snapshot.budgets:
            self._budgets[budget.namespace].add(budget.selector, budget)
        self._pods_by_owner: defaultdict[str, list[DetailedPod]] = defaultdict(list)
        for pod in snapshot.pods:
            if pod.controller:
                self._pods_by_owner[pod.controller.uid].append(pod)
        # A terminating pod is a failure that its Job may not have counted yet.
        self._spent: Counter[tuple[str, ...]] = Counter(
            ('retries', pod.controller.uid) for pod in snapshot.pods if pod.terminating and pod.controller
        )

    def other_replicas(self, pod: DetailedPod) -> int:
        """How many other pods are ready to serve in this one's place, up to one more than a run may evict."""
        count = 0
        for other in self._pods_by_owner[pod.controller.uid] if pod.controller else ():
            if can_stand_in(other, pod):
                count += 1
                if count > self._policy.max_per_owner:
                    break
        return count

    def needed_by(self, pod: DetailedPod, impact: EvictionImpact) -> list[Allowance]:
        policy, job = self._policy, impact.job
        found = [
            Allowance(('budget', b.namespace, b.name), b.allowed, f'PodDisruptionBudget {b.name} allows no more')
            for b in self._budgets[pod.namespace].selecting(pod.labels)
        ]
        if len(found) > 1:
            found = [Allowance((), 0, 'several PodDisruptionBudgets select it, which the Eviction API refuses')]
        if job and needs_a_retry(job, policy):
            found.append(Allowance(('retries', job.uid), job.retries_left, no_retry_left(job)))
        if pod.controller:
            others = self.other_replicas(pod)
            # A pod that is not ready takes no replica out of service, but evicting it would prolong an outage.
            if needs_another_replica(impact, policy) and (pod.ready or not others):
                # The key leaves the labels out, so that pods with different ones err on the side of staying.
                found.append(Allowance(('replicas', pod.controller.uid), others, NO_OTHER_REPLICA))
            # During a rollout a Deployment has two ReplicaSets, whose names differ in the hash alone.
            name = pod.controller.name.removesuffix(f'-{pod.labels.get("pod-template-hash")}')
            reason = f'the limit of evictions per owner, {policy.max_per_owner}, is reached'
            found.append(Allowance(('owner', pod.namespace, pod.controller.kind, name), policy.max_per_owner, reason))
        return found

    def exhausted(self, allowances: Sequence[Allowance]) -> str | None:
        """The reason of the first of the allowances that has nothing left."""
        for allowance in allowances:
            if self._spent.get(allowance.key, 0) >= allowance.size:
                return allowance.when_spent
        return None

    def spend(self, allowances: Iterable[Allowance], count: int = 1) -> None:
        """A count of -1 gives back what was spent."""
        for allowance in allowances:
            self._spent[allowance.key] += count
