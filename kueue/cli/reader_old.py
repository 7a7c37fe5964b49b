"""Reads as much of the cluster as a question needs, and the user may see."""

import sys
from collections.abc import Collection, Iterator

from ..kube.client import Client, path_of
from ..kube.discovery import kueue_version
from ..kube.errors import ApiError
from ..kube.listing import MAX_OBJECTS, too_many
from ..problem import Problem
from ..sources.queues import QueueReader
from ..sources.workloads import readable
from ..workloads.queues import Queues
from ..workloads.record import Workload
from ..workloads.tracker import Cluster, Tracker

_MOST_NAMESPACES = 20  # beyond this, one list of all is quicker than a list of each


class OneShotReader:
    """Starts with one namespace, or with none. `partial` is set once other namespaces were needed, and refused."""

    def __init__(self, client: Client, namespace: str = '') -> None:
        self._client, self._version, self._namespace = client, kueue_version(client), namespace
        self.queues = self._queues()
        self._knows_all_routes = bool(self.queues.routes)
        if namespace and not self._knows_all_routes:
            self.queues = self._queues(namespace)
        self.partial = False
        self.unreadable: set[str] = set()
        self.workloads: dict[str, Workload] = {}
        if namespace:
            self._read(namespace, 'Check the namespace, and ask for a Role there that may list workloads.')

    def read_all(self) -> None:
        self._read('', 'With rights in one namespace only, name it with --namespace.')

    def read_users_of(self, cluster_queues: Collection[str]) -> None:
        """Adds the other namespaces whose jobs share these ClusterQueues."""
        others = {namespace for (namespace, _), name in self.queues.routes.items() if name in cluster_queues}
        others.discard(self._namespace)
        for namespace in sorted(others) if self._knows_all_routes and len(others) <= _MOST_NAMESPACES else ('',):
            try:
                self._read(namespace, 'With rights in one namespace only, name it with --namespace.')
            except _ForbiddenError:
                if not self._namespace:
                    raise
                self.partial = True

    def tracker(self) -> Tracker:
        """What the check would hold after listing the same Workloads."""
        tracker = Tracker(Cluster(self.queues), self._client.now())
        tracker.seed(self.workloads.values())
        return tracker

    def notes(self) -> Iterator[str]:
        if self.partial:
            yield 'You may not list Workloads in every namespace, so jobs that share a queue may be missing.'
        if self.unreadable:
            yield f'Left out {len(self.unreadable)} Workload(s) that cannot be read, such as {min(self.unreadable)}.'

    def _queues(self, *namespaces: str) -> Queues:
        try:
            return QueueReader(self._client, namespaces).read()
        except ApiError as error:
            if error.code in (403, 404):
                return Queues()
            raise

    def _read(self, namespace: str, if_forbidden: str) -> None:
        path, count = path_of(self._version, 'workloads', namespace), 0
        try:
            for page in self._client.pages(path):
                count += len(page)
                total = count + page.metadata.get('remainingItemCount', 0)
                if total > MAX_OBJECTS:
                    raise Problem(too_many(path).cause, 'Have Kueue delete finished ones (objectRetentionPolicies).')
                if page.metadata.get('continue'):
                    _progress(f'Reading Workloads: {count:,}' + (f' of {total:,}' if total > count else ''))
                for raw in page:
                    if workload := readable(raw):
                        self.workloads[workload.uid] = workload
                    else:
                        metadata = raw.get('metadata') or {}
                        self.unreadable.add(f'{metadata.get("namespace")}/{metadata.get("name")}')
        except ApiError as error:
            if error.code == 403:
                raise _ForbiddenError(error.cause, if_forbidden) from None
            if error.code == 410:
                raise Problem('The list of Workloads expired while it was being read', 'Try again.') from None
            raise
        finally:
            _progress('')


class _ForbiddenError(Problem):
    pass


def _progress(message: str) -> None:
    if sys.stderr.isatty():
        print(f'\r{message:50}\r', end='', file=sys.stderr, flush=True)
