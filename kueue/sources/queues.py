"""ClusterQueues and LocalQueues. Reading either is optional."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ..kube.client import Client, Json, path_of
from ..kube.discovery import kueue_version
from ..kube.errors import ApiError
from ..workloads.decode import MALFORMED
from ..workloads.queues import Queues, decode_cluster_queue, decode_local_queue

T = TypeVar('T')


class QueueReader:
    def __init__(self, client: Client, namespaces: Sequence[str] = ()) -> None:
        self._client, self._namespaces = client, namespaces or ('',)
        self._decoded: dict[str, dict[int, Any]] = {}

    def read(self) -> Queues:
        """What we may read of them. Raises the refusal only if that is nothing."""
        version, refusals = kueue_version(self._client), []

        def listed(plural: str, namespace: str, decode: Callable[[Json], T]) -> Iterable[T]:
            try:
                return self._list(path_of(version, plural, namespace), decode)
            except ApiError as error:
                if error.code not in (403, 404):
                    raise
                refusals.append(error)
                return ()

        queues = Queues(
            listed('clusterqueues', '', decode_cluster_queue),
            [queue for namespace in self._namespaces for queue in listed('localqueues', namespace, decode_local_queue)],
        )
        if len(refusals) > len(self._namespaces):
            raise refusals[0]
        return queues

    def _list(self, path: str, decode: Callable[[Json], T]) -> Iterable[T]:
        known, found = self._decoded.get(path, {}), {}
        for page in self._client.pages(path):
            for fingerprint, raw in page.items(known):
                with contextlib.suppress(*MALFORMED):
                    found[fingerprint] = known.get(fingerprint) or decode(raw)
        self._decoded[path] = found
        return found.values()
