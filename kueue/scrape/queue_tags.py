"""The tags that the Agent's tagger has for the queues and the flavor that a series is about."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

from .. import tagging


@dataclass(eq=False)
class Entity:
    """A queue or flavor as the tagger knows it."""

    tags: list[str]


class Subject(NamedTuple):
    """The entities that a series is about, and the tags that it gets from them."""

    entities: tuple[Entity, ...] = ()
    tags: tuple[str, ...] = ()


class QueueTags:
    """Asks the tagger about each entity once a run.

    An entity is remembered for as long as the last run's subjects or a cached label set refer to it.
    """

    def __init__(self) -> None:
        self._entities: WeakValueDictionary[str, Entity] = WeakValueDictionary()
        self._subjects: dict[tuple[str | None, ...], Subject] = {}
        self.changed: set[Entity] = set()  # Those whose tags differ from the last run's.

    def refresh(self) -> None:
        """Starts a run."""
        self.changed = set()
        for entity_id, entity in list(self._entities.items()):
            if (tags := _ask_tagger(entity_id)) != entity.tags:
                entity.tags = tags
                self.changed.add(entity)
        self._subjects = {}

    def subject(self, labels: Mapping[str, str], of_local_queue: bool) -> Subject:
        """`name` and `namespace` identify a LocalQueue only in the families of LocalQueues."""
        namespace, name = (labels.get('namespace'), labels.get('name')) if of_local_queue else (None, None)
        key = labels.get('cluster_queue'), labels.get('flavor'), namespace, name
        if key not in self._subjects:
            self._subjects[key] = self._new_subject(*key)
        return self._subjects[key]

    def _new_subject(
        self, cluster_queue: str | None, flavor: str | None, namespace: str | None, name: str | None
    ) -> Subject:
        entity_ids = (
            cluster_queue and tagging.cluster_queue_entity(cluster_queue),
            flavor and tagging.flavor_entity(flavor),
            namespace and name and tagging.local_queue_entity(namespace, name),
        )
        entities = tuple(self._entity(entity_id) for entity_id in entity_ids if entity_id)
        tags = [tag for entity in entities for tag in entity.tags]
        if namespace:
            tags = [*(tag for tag in tags if not tag.startswith('kube_namespace:')), f'kube_namespace:{namespace}']
        return Subject(entities, tuple(dict.fromkeys(tags)))

    def _entity(self, entity_id: str) -> Entity:
        entity = self._entities.get(entity_id)
        if entity is None:
            entity = self._entities[entity_id] = Entity(_ask_tagger(entity_id))
        return entity


def _ask_tagger(entity_id: str) -> list[str]:
    return sorted(tagging.entity_tags(entity_id))  # Sorted, so that a new order does not look like a change.
