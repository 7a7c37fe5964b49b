"""What applying a file's queue objects would change, and which ClusterQueues would feel it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ...model.queues import (
    AdmissionCheck,
    ClusterQueue,
    Cohort,
    LocalQueue,
    Namespace,
    QueueObject,
    Queues,
    ResourceFlavor,
    Topology,
)
from ..quota.tree import cohort_forest


class Effect(StrEnum):
    """What applying one object would do, as far as admission is concerned."""

    CREATED = 'created'
    CHANGED = 'changed'
    UNCHANGED = 'unchanged'


@dataclass(frozen=True)
class ChangeReport:
    """One object of the file. The name of a LocalQueue is NAMESPACE/NAME."""

    kind: str
    name: str
    effect: Effect


class QueueChanges:
    """The queues `before` and `after` some objects are applied."""

    def __init__(self, before: Queues, objects: Iterable[QueueObject]) -> None:
        self._objects = [_as_applied(each, before) for each in objects]
        self.before = before
        self.after = before.with_changes(self._objects) if self._objects else before

    def reports(self) -> list[ChangeReport]:
        """Say what becomes of each object, in the file's order."""
        return [
            ChangeReport(
                type(each).__name__,
                f'{each.namespace}/{each.name}' if isinstance(each, LocalQueue) else each.name,
                self._effect(each),
            )
            for each in self._objects
        ]

    def affected_cluster_queues(self) -> set[str]:
        """Return the ClusterQueues in which a waiting job may fare differently, with the rest of their trees."""
        names: set[str] = set()
        changed = [each for each in self._objects if self._effect(each) is not Effect.UNCHANGED]
        for queues in (self.before, self.after):  # A queue that moves also affects the tree that it leaves.
            touched = {name for each in changed for name in _depending_on(each, queues)}
            trees = cohort_forest(queues).trees
            names.update(*(tree.cluster_queues for tree in trees if not touched.isdisjoint(tree.cluster_queues)))
        return names

    def _effect(self, each: QueueObject) -> Effect:
        old, new = _find(each, self.before), _find(each, self.after)
        return Effect.CREATED if old is None else Effect.UNCHANGED if old == new else Effect.CHANGED


def _as_applied(new: QueueObject, queues: Queues) -> QueueObject:
    """Applying a manifest leaves a namespace its other labels, and a LocalQueue its status."""
    old = _find(new, queues)
    if isinstance(new, Namespace) and isinstance(old, Namespace):
        return new._replace(labels={**old.labels, **new.labels})
    if isinstance(new, LocalQueue) and isinstance(old, LocalQueue):
        return new._replace(consumed=old.consumed)
    return new


def _find(like: QueueObject, queues: Queues) -> QueueObject | None:
    """Return the object of the same kind and name."""
    if isinstance(like, LocalQueue):
        return queues.local_queues.get((like.namespace, like.name))
    by_kind: dict[type, Mapping[str, Any]] = {
        ClusterQueue: queues.cluster_queues,
        Cohort: queues.cohorts,
        ResourceFlavor: queues.flavors,
        Topology: queues.topologies,
        AdmissionCheck: queues.admission_checks,
        Namespace: queues.namespaces,
    }
    return by_kind[type(like)].get(like.name)


def _depending_on(changed: QueueObject, queues: Queues) -> Iterable[str]:
    every_queue = queues.cluster_queues.values()
    match changed:
        case ClusterQueue():
            return [changed.name]
        case LocalQueue():
            return [changed.cluster_queue]
        case Namespace():
            return [name for (namespace, _), name in queues.routes.items() if namespace == changed.name]
        case ResourceFlavor():
            return [queue.name for queue in every_queue if changed.name in queue.flavors]
        case Topology():
            flavors = {flavor.name for flavor in queues.flavors.values() if flavor.topology == changed.name}
            return [queue.name for queue in every_queue if not flavors.isdisjoint(queue.flavors)]
        case AdmissionCheck():
            return [q.name for q in every_queue if any(rule.name == changed.name for rule in q.admission_checks)]
    return [
        name
        for tree in cohort_forest(queues).trees
        if any(member.is_cohort and member.name == changed.name for member in tree.root.subtree())
        for name in tree.cluster_queues
    ]
