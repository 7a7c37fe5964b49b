"""Takes the snapshot of the cluster that the planner works on."""

import contextlib
import gc
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import Protocol, TypeVar

from ..kube.client import Client, Json, path_of
from ..kube.discovery import kueue_version
from ..kube.errors import ApiError
from ..kube.listing import Decoder, read_list
from ..model.detailed_pods import DetailedPod
from ..model.disruption import DisruptionBudget
from ..model.load import Load, PodKey, Reading, capacity_of
from ..model.nodes import Node
from ..model.queues import Queues
from ..model.selectors import matches
from ..problem import Problem
from ..sources.detailed_pods import decode_detailed_pod, decode_node_images
from ..sources.disruption import decode_budget, decode_job, decode_volume
from ..sources.nodes import RUNNING_PODS, decode_node
from ..sources.queue_reader import QueueReader
from ..sources.workloads import decode_workload
from ..state.view import ClusterView
from ..text import some
from .planner.policy import Policy
from .planner.snapshot import Snapshot
from .record import RunRecord

T = TypeVar('T')


class LoadSource(Protocol):
    """Where real load comes from. `remedy` says what to check when it has none for any node."""

    remedy: str

    def read_nodes(self, nodes: Collection[Node]) -> dict[str, Reading]:
        """Each node's load in percent, by name."""

    def read_pods(self, wanted: Collection[PodKey]) -> dict[PodKey, Reading]:
        """The load of the wanted pods in cores and bytes."""


class SnapshotReader:
    """Reads in three steps, so that a calm cluster costs only the first two. What it leaves out goes in `outcome`."""

    def __init__(self, client: Client, source: LoadSource, policy: Policy, outcome: RunRecord) -> None:
        self._client, self._source, self._policy, self._outcome = client, source, policy, outcome

    def read_nodes(self) -> Snapshot:
        """A snapshot with the nodes alone."""
        nodes = self._list('v1', 'nodes', _decode_node_and_images)
        images = {node.name: node_images for node, node_images in nodes if node_images}
        return Snapshot(self._client.now(), {node.name: node for node, _ in nodes}, {}, node_images=images)

    def add_node_loads(self, snapshot: Snapshot) -> Snapshot:
        """Measures every node, since a replacement may land outside the selected pool."""
        nodes, outcome = snapshot.nodes, self._outcome
        selected = [name for name, node in nodes.items() if matches(self._policy.node_selector, node.labels)]
        if not selected and self._policy.node_selector:
            raise Problem('No node matches --node-selector', 'Compare it with `kubectl get nodes --show-labels`.')
        readings = self._source.read_nodes([node for node in nodes.values() if capacity_of(node)])
        readings = {name: readings.get(name, 'it reports no CPU or memory capacity') for name in nodes}
        outcome.ignored_nodes = {name: reading for name in selected if isinstance(reading := readings[name], str)}
        outcome.measured_nodes = len(selected) - len(outcome.ignored_nodes)
        if not outcome.measured_nodes:
            example = ''.join(f' ({name}: {why})' for name, why in list(outcome.ignored_nodes.items())[:1])
            raise Problem(f'No node has a usable load{example}', self._source.remedy)
        return replace(snapshot, node_loads={name: load for name, load in readings.items() if isinstance(load, Load)})

    def add_pods(self, snapshot: Snapshot) -> Snapshot:
        """Adds the pods and all that protects them. Pods come first, so that the Job and Workload of each is listed."""
        with garbage_collection_paused():
            pods = self._list('v1', 'pods', decode_detailed_pod, RUNNING_PODS)
        hot = set(snapshot.hot_nodes(self._policy))
        on_hot_nodes = [pod for pod in pods if pod.node in hot]
        return replace(
            snapshot,
            now=self._client.now(),
            pods=pods,
            pod_loads=self._source.read_pods({pod.key for pod in on_hot_nodes}),
            volumes=self._list('v1', 'persistentvolumes', decode_volume) if self._policy.evict_pvc_pods else (),
            kueue=self._read_kueue(on_hot_nodes),
            jobs=self._list('batch/v1', 'jobs', decode_job),
            budgets=self.read_budgets(),
        )

    def read_budgets(self) -> list[DisruptionBudget]:
        return self._list('policy/v1', 'poddisruptionbudgets', decode_budget)

    def _read_kueue(self, pods: Sequence[DetailedPod]) -> ClusterView | None:
        try:
            version = kueue_version(self._client)
        except ApiError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return None
            raise
        workloads = self._list(version, 'workloads', decode_workload)
        # The queues matter only for a pod that is a Workload by itself.
        uids = {pod.uid for pod in pods}
        needs_queues = any(workload.owner and workload.owner.uid in uids for workload in workloads)
        return ClusterView.of(workloads, self._read_queues() if needs_queues else Queues(), self._client.now())

    def _read_queues(self) -> Queues:
        try:
            return QueueReader(self._client).read()
        except ApiError as error:
            if error.code != HTTPStatus.FORBIDDEN:
                raise
            return Queues()

    def _list(self, version: str, plural: str, decode: Decoder[T], query: Mapping[str, str] | None = None) -> list[T]:
        listing = read_list(self._client, path_of(version, plural), decode, query)
        if listing.malformed:
            self._outcome.warn(
                f'These {plural} could not be decoded and were left out: {some(listing.malformed.values())}.'
            )
        return listing.items


@contextlib.contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Records hold no cycles, and looking for some again and again takes a third of the time to read 150,000 pods."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _decode_node_and_images(raw: Json) -> tuple[Node, dict[str, int]]:
    return decode_node(raw), decode_node_images(raw)
