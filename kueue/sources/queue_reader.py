"""Reads Kueue's configuration objects. Every kind is optional, and is asked for only where it has a bearing."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..kube.client import Client, Json, path_of
from ..kube.discovery import KUEUE, kueue_version
from ..kube.errors import ApiError
from ..kube.listing import RepeatedList
from ..model.queues import QueueKind, QueueObject, Queues
from . import queues as decoders

_DECODERS: dict[QueueKind, Callable[[Json], QueueObject]] = {
    QueueKind.CLUSTER_QUEUES: decoders.decode_cluster_queue,
    QueueKind.LOCAL_QUEUES: decoders.decode_local_queue,
    QueueKind.COHORTS: decoders.decode_cohort,
    QueueKind.FLAVORS: decoders.decode_flavor,
    QueueKind.TOPOLOGIES: decoders.decode_topology,
    QueueKind.ADMISSION_CHECKS: decoders.decode_admission_check,
    QueueKind.NAMESPACES: decoders.decode_namespace,
}
# Cohorts are served only in this version up to Kueue v0.12, and Topologies up to v0.13.
_ALPHA_VERSION = f'{KUEUE}/v1alpha1'
_ONCE_ALPHA = (QueueKind.COHORTS, QueueKind.TOPOLOGIES)


class QueueReader:
    """Reads the objects that make up `Queues`. One thread uses it at a time.

    `namespaces` limits the LocalQueues. With `everything`, it also reads the kinds that no queue depends on today,
    which a caller needs in order to judge changed queues.
    """

    def __init__(self, client: Client, namespaces: Sequence[str] = (), everything: bool = False) -> None:
        self._client, self._namespaces, self._everything = client, namespaces or ('',), everything
        self._lists: dict[str, RepeatedList[QueueObject]] = {}
        self._last_read: tuple[list[QueueObject], dict[QueueKind, str], str] | None = None
        self._queues = Queues()

    def read(self) -> Queues:
        """Return what may be read, and the very same object as last time if nothing has changed.

        Raises an ApiError for a failure other than a refusal, and for a refusal if no queue at all may be read.
        """
        version = kueue_version(self._client)
        objects: list[QueueObject] = []
        refusals: list[tuple[QueueKind, ApiError]] = []

        def add(kind: QueueKind, namespace: str = '') -> None:
            try:
                objects.extend(self._list(kind, version, namespace))
            except ApiError as error:
                if error.code not in (403, 404):
                    raise
                refusals.append((kind, error))

        add(QueueKind.CLUSTER_QUEUES)
        cluster_queues = Queues.of(objects).cluster_queues.values()
        for namespace in self._namespaces:
            add(QueueKind.LOCAL_QUEUES, namespace)
        if len(refusals) > len(self._namespaces):
            raise refusals[0][1]

        if self._everything or cluster_queues:
            add(QueueKind.FLAVORS)
        uses_topology = Queues.of(objects).uses_topology
        needed = {
            QueueKind.COHORTS: any(queue.cohort for queue in cluster_queues),
            QueueKind.TOPOLOGIES: uses_topology,
            # Some admission checks put off the placement of pods, and that is all the model needs them for.
            QueueKind.ADMISSION_CHECKS: uses_topology and any(queue.admission_checks for queue in cluster_queues),
            QueueKind.NAMESPACES: any(queue.namespace_selector for queue in cluster_queues),
        }
        for kind, is_needed in needed.items():
            if is_needed or self._everything:
                add(kind)

        unread = {kind: error.cause for kind, error in refusals}
        if (objects, unread, version) != self._last_read:
            self._last_read = objects, unread, version
            self._queues = replace(Queues.of(objects, unread), stored_in_v1beta1=version.endswith('/v1beta1'))
        return self._queues

    def _list(self, kind: QueueKind, version: str, namespace: str) -> list[QueueObject]:
        if kind not in _ONCE_ALPHA:
            return self._read(kind, path_of('v1' if kind is QueueKind.NAMESPACES else version, kind, namespace))
        for candidate in (version, _ALPHA_VERSION):
            try:
                return self._read(kind, path_of(candidate, kind))
            except ApiError as error:
                if error.code != 404:
                    raise
        return []  # The kind is not installed, so there are no such objects.

    def _read(self, kind: QueueKind, path: str) -> list[QueueObject]:
        if path not in self._lists:
            self._lists[path] = RepeatedList(self._client, _DECODERS[kind])
        return self._lists[path].read(path).items
