"""What Kueue would charge for a job that it has not seen, as far as the jobs that it has seen show that.

Kueue's configuration can exclude resources from quota, turn them into others, and price device claims. It is not in
the API, but each Workload that Kueue has evaluated shows the result for one pod template.
"""

from collections.abc import Iterable, Iterator

from ...model.amounts import Amounts, summed
from ...model.nodes import PODS
from ...model.pod_sets import PodSet
from ...model.workload import Workload


class KnownCharges:
    """The charges that a view's Workloads show. Where they disagree, the Workload that was created last counts."""

    def __init__(self, workloads: Iterable[Workload]) -> None:
        # Equal jobs share their records, so identity finds the few shapes among many Workloads without hashing them.
        latest: dict[tuple[str, int, int], Workload] = {}
        for workload in workloads:
            shape = workload.namespace, id(workload.pod_sets), id(workload.amounts)
            other = latest.get(shape)
            if other is None or (workload.created_at, workload.uid) > (other.created_at, other.uid):
                latest[shape] = workload

        # A claim's name, and the defaults that a LimitRange adds, mean something only within a namespace.
        self._by_template: dict[tuple[str, Amounts, tuple[str, ...]], Amounts] = {}
        for workload in sorted(latest.values(), key=lambda workload: (workload.created_at, workload.uid)):
            for pod_set, charged in _charged_per_pod(workload):
                self._by_template[workload.namespace, pod_set.requests, pod_set.claims] = charged

        self._excluded: set[str] = set()  # Kueue charges nothing for these.
        self._transformed: set[str] = set()  # Kueue may charge something else for these.
        plain: set[str] = set()
        for requests, claims, charged in {(*key[1:], charged) for key, charged in self._by_template.items()}:
            asked, counted = {a.resource for a in requests}, {a.resource for a in charged}
            if counted <= asked:
                self._excluded |= asked - counted
                plain |= counted
            elif not claims:
                self._transformed |= asked - counted
        self._excluded -= plain
        self._transformed -= self._excluded | plain

    def applied_to(self, namespace: str, pod_set: PodSet) -> PodSet:
        """Return the pod set with its charges, if an equal template shows them or it asks for an excluded resource."""
        charged = self._by_template.get((namespace, pod_set.requests, pod_set.claims))
        if charged is None and not self.are_unknown_for(pod_set):
            kept = tuple(amount for amount in pod_set.requests if amount.resource not in self._excluded)
            charged = kept if kept != pod_set.requests else None
        return pod_set if pod_set.charged is not None else pod_set._replace(charged=charged)

    def are_unknown_for(self, pod_set: PodSet) -> bool:
        """Whether Kueue is known to charge something other than the pod set's requests, but not what."""
        transformed = any(amount.resource in self._transformed for amount in pod_set.requests)
        return pod_set.charged is None and (transformed or bool(pod_set.claims))


def _charged_per_pod(workload: Workload) -> Iterator[tuple[PodSet, Amounts]]:
    assignments = {assignment.name: assignment for assignment in workload.assignments}
    for pod_set in workload.pod_sets:
        assignment = assignments.get(pod_set.name)
        if assignment and assignment.usage and (pods := assignment.count or pod_set.count):
            yield pod_set, summed((r, None, total // pods) for r, _, total in assignment.usage if r != PODS)
        elif pod_set.charged is not None:
            yield pod_set, pod_set.charged
