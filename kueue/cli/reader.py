"""Reads as much of the cluster as a command's question needs, and as its user may see."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from http import HTTPStatus

from ..analysis.quota.tree import cohort_forest
from ..kube.client import Client, path_of
from ..kube.discovery import kueue_version
from ..kube.errors import ApiError
from ..kube.listing import Listing, read_list
from ..model.nodes import Nodes
from ..model.queues import QueueKind, Queues
from ..model.workload import Workload
from ..problem import Problem
from ..sources.nodes import NodeReader
from ..sources.outage import find_outage
from ..sources.queue_reader import QueueReader
from ..sources.workloads import decode_workload
from ..state.view import ClusterView
from .render.output import counted, show_progress

_MOST_NAMESPACES = 20  # Beyond this, one list of all namespaces is quicker than a list of each.
_REFUSALS = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
# Without ClusterQueues or LocalQueues there is little to show, which each command says in its own words.
_UNREAD_NOTES = {
    QueueKind.COHORTS: 'what a queue can borrow is not known',
    QueueKind.FLAVORS: "the flavors' node labels, taints and topologies are not taken into account",
    QueueKind.TOPOLOGIES: 'room on the nodes is not taken into account',
    QueueKind.NAMESPACES: "the ClusterQueues' namespace selectors are not taken into account",
}


class ClusterReader:
    """Reads the queues and the Workloads of some namespaces at first, and more when it is asked to.

    A refusal to show a namespace that was asked for is an error. Any other refusal narrows the answer and becomes a
    note. `partial` is set once Workloads of other namespaces were needed and refused. One thread uses the reader.
    """

    def __init__(
        self,
        client: Client,
        namespace: str | None = None,
        label_keys: tuple[str, ...] | None = (),
        *,
        more_namespaces: Collection[str] = (),
        all_queue_objects: bool = False,
    ) -> None:
        """`label_keys` are the labels to keep of each Workload, or None for all.

        `all_queue_objects` also reads the objects that no queue depends on today.
        """
        self.client = client
        self.decode = partial(decode_workload, label_keys=label_keys)
        self.kueue_version = kueue_version(client)
        self._own_namespaces = sorted({*more_namespaces, *([namespace] if namespace else [])})
        self._queue_reader = QueueReader(client, everything=all_queue_objects)
        self.queues = self.fetch_queues()
        self._knows_all_routes = QueueKind.LOCAL_QUEUES not in self.queues.unread
        if self._own_namespaces and not self._knows_all_routes:
            self._queue_reader = QueueReader(client, self._own_namespaces, all_queue_objects)
            self.queues = self.fetch_queues()
        self.outage = find_outage(client)
        self.listings: dict[str | None, Listing[Workload]] = {}  # By namespace, or one under None for all of them.
        self.nodes: Nodes | None = None
        self.partial = False
        self._node_reader = NodeReader(client, name_device_holders=True)
        self._nodes_are_refused = False
        self._refused: set[str | None] = set()
        self._wanted_queues: set[str] = set()
        for own in self._own_namespaces:
            self._require(own, 'Check the namespace, and ask for a Role there that may list workloads.')

    @property
    def workloads(self) -> Mapping[str, Workload]:
        """Every Workload that was read, by UID, with the finished ones and the variants."""
        if len(self.listings) == 1:
            return next(iter(self.listings.values())).records
        return {uid: workload for listing in self.listings.values() for uid, workload in listing.records.items()}

    @property
    def unreadable(self) -> set[str]:
        """The NAMESPACE/NAME of each Workload that is malformed."""
        return {name for listing in self.listings.values() for name in listing.malformed.values()}

    def read_all(self) -> None:
        """Read the Workloads of all namespaces."""
        self._require(None, 'With rights in one namespace only, name it with --namespace.')

    def read_users_of(self, cluster_queues: Collection[str | None]) -> None:
        """Add the namespaces whose jobs compete for quota with these ClusterQueues: those of their cohort trees."""
        self._wanted_queues |= _with_cohort_trees(self.queues, {name for name in cluster_queues if name})
        self.read_missing_namespaces()
        if self._misses_holders():
            self._add(None)

    def read_missing_namespaces(self) -> None:
        """Add the namespaces that lead to the wanted ClusterQueues according to the present `queues`."""
        routes = self.queues.routes
        namespaces = {namespace for (namespace, _), name in routes.items() if name in self._wanted_queues}
        if not self._knows_all_routes or len(namespaces) > _MOST_NAMESPACES:
            self._add(None)
        if self._knows_all_routes:
            for namespace in sorted(namespaces)[:_MOST_NAMESPACES]:
                self._add(namespace)
        self.partial = None not in self.listings and not (self._knows_all_routes and namespaces <= self.listings.keys())
        if self.partial and not self.listings:
            self.read_all()  # With nothing to show, the refusal is the answer.

    def read_nodes(self, cluster_queues: Collection[str | None] | None = None) -> None:
        """Add nodes and pods, if one of these ClusterQueues has a topology-aware flavor. None stands for all."""
        placing = _topology_aware_queues(self.queues)
        if self.nodes or not placing or (cluster_queues is not None and placing.isdisjoint(cluster_queues)):
            return
        try:
            self.require_nodes()
        except ApiError as error:
            if error.code not in _REFUSALS:
                raise
            self._nodes_are_refused = True

    def require_nodes(self) -> None:
        """Add nodes and pods, and the Workloads that Kueue has placed on them. Raises the API server's refusal."""
        show_progress('Reading nodes and pods')
        try:
            self.nodes = self.fetch_nodes()
        finally:
            show_progress('')
        # Queues of different cohorts may share nodes, so every queue that places pods matters.
        self.read_users_of(_topology_aware_queues(self.queues))

    def queues_with_waiting_jobs(self, among: Collection[str | None] | None = None) -> set[str]:
        """Return the ClusterQueues in which a job that has been read waits for quota. None stands for all."""
        waiting = {(w.namespace, w.local_queue) for w in self.workloads.values() if w.wait and not w.holds_quota}
        return {name for key, name in self.queues.routes.items() if key in waiting and (among is None or name in among)}

    def fetch_queues(self) -> Queues:
        """Ask for the queues, without keeping them. Another thread may call this."""
        try:
            return self._queue_reader.read()
        except ApiError as error:
            if error.code not in _REFUSALS:
                raise
            return Queues(unread=dict.fromkeys((QueueKind.CLUSTER_QUEUES, QueueKind.LOCAL_QUEUES), error.cause))

    def fetch_nodes(self) -> Nodes:
        """Ask for the nodes and pods, without keeping them. Another thread may call this."""
        return self._node_reader.read()

    def view(self) -> ClusterView:
        """Return what has been read, as the check would see it."""
        return ClusterView.of(self.workloads.values(), self.queues, self.client.now(), self.nodes, not self.partial)

    def notes(self) -> list[str]:
        """Return sentences on why the answer may be stale or incomplete. An outage of Kueue comes first."""
        return list(self._notes())

    def workloads_path(self, namespace: str | None) -> str:
        """Return the API path of one of the `listings`."""
        return path_of(self.kueue_version, 'workloads', namespace)

    def _notes(self) -> Iterator[str]:
        if self.outage:
            yield self.outage
        if self.partial:
            yield 'You may not list Workloads in every namespace, so jobs that share a queue may be missing.'
        for kind, consequence in _UNREAD_NOTES.items():
            if kind in self.queues.unread:
                yield f'You may not list {kind}, so {consequence}.'
        if self._nodes_are_refused:
            yield 'You may not list nodes and pods, so room on the nodes is not taken into account.'
        if unreadable := self.unreadable:
            yield f'Left out {counted(len(unreadable), "Workload")} that cannot be read, such as {min(unreadable)}.'

    def _misses_holders(self) -> bool:
        """A job keeps its quota when its LocalQueue is deleted, and then no route leads to its namespace."""
        if None in self.listings or self.partial:
            return False
        wanted = [queue for name, queue in self.queues.cluster_queues.items() if name in self._wanted_queues]
        seen = sum(w.holds_quota and w.cluster_queue in self._wanted_queues for w in self.workloads.values())
        return seen < sum(queue.reserving_workloads or 0 for queue in wanted)

    def _add(self, namespace: str | None) -> None:
        """Read a namespace's Workloads if that is allowed."""
        if namespace in self._refused:
            return
        try:
            self._read(namespace)
        except ApiError as error:
            if error.code != HTTPStatus.FORBIDDEN:
                raise
            self._refused.add(namespace)

    def _require(self, namespace: str | None, if_forbidden: str) -> None:
        try:
            self._read(namespace)
        except ApiError as error:
            if error.code != HTTPStatus.FORBIDDEN:
                raise
            raise ApiError(error.cause, if_forbidden, error.code) from None

    def _read(self, namespace: str | None) -> None:
        if None in self.listings or namespace in self.listings:
            return
        try:
            listing = read_list(self.client, self.workloads_path(namespace), self.decode, on_progress=_progress)
        except ApiError as error:
            if error.code == HTTPStatus.GONE:
                raise Problem('The list of Workloads expired while it was being read', 'Try again.') from None
            raise
        finally:
            show_progress('')
        self.listings = {None: listing} if namespace is None else {**self.listings, namespace: listing}


def _progress(count: int, total: int) -> None:
    show_progress(f'Reading Workloads: {count:,}' + (f' of {total:,}' if total > count else ''))


def _with_cohort_trees(queues: Queues, names: set[str]) -> set[str]:
    """Add every ClusterQueue that shares a cohort tree with one of these."""
    trees = {tree for name in names if (tree := cohort_forest(queues).tree_of(name))}
    return names.union(*(tree.cluster_queues for tree in trees))


def _topology_aware_queues(queues: Queues) -> set[str]:
    flavors = {flavor.name for flavor in queues.flavors.values() if flavor.topology}
    return {queue.name for queue in queues.cluster_queues.values() if not flavors.isdisjoint(queue.flavors)}


def suggestion(name: str, names: Collection[str]) -> str:
    """Return the start of a remedy for a name that was not found, or nothing if no other name is like it."""
    return ''.join(f'Did you mean {close}? ' for close in difflib.get_close_matches(name, names, 1))
