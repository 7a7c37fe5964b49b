"""The queues and the nodes, which are read now and then and not watched."""

from collections.abc import Sequence
from http import HTTPStatus

from ..kube.client import Client
from ..kube.errors import ApiError
from ..kube.poller import Poller
from ..model.nodes import Nodes
from ..model.queues import QueueKind, Queues
from ..problem import Problem
from ..sources.nodes import NodeReader
from ..sources.queue_reader import QueueReader

READ_SECONDS = 60
MANY_QUEUES, MANY_QUEUES_SECONDS = 200, 180
MANY_NODES, MANY_NODES_SECONDS = 500, 300
_GRANT = 'Grant list on them with a role from assets/deploy.'


class ClusterPollers:
    """Keeps the queues, and the nodes if they are wanted, up to date. The thread that runs the check drives it."""

    def __init__(self, client: Client, namespaces: Sequence[str]) -> None:
        self._queues = Poller(QueueReader(client, namespaces).read, READ_SECONDS, client.monotonic)
        self._namespace_count = len(namespaces)
        self._nodes = Poller(NodeReader(client).read, READ_SECONDS, client.monotonic)
        self._no_queues = Queues()
        self._wants_nodes = False

    @property
    def queues(self) -> Queues:
        """The queues as last read, which any thread may ask for."""
        return self._queues.value or self._no_queues

    @property
    def queues_are_current(self) -> bool:
        return self._queues.problem is None

    @property
    def nodes(self) -> Nodes | None:
        return self._nodes.value if self._wants_nodes and self._nodes.problem is None else None

    @property
    def problems(self) -> dict[str, Problem | None]:
        """By subject, what the status page should say now."""
        return {'queues': self._queues_problem(), 'nodes': self._nodes_problem()}

    def kick_queues(self) -> None:
        many = max(len(self.queues.cluster_queues), self._namespace_count) > MANY_QUEUES
        self._queues.every = MANY_QUEUES_SECONDS if many else READ_SECONDS
        self._queues.kick()

    def kick_nodes(self, wants_nodes: bool) -> None:
        self._wants_nodes = wants_nodes and self.queues.uses_topology
        if not self._wants_nodes:
            self._nodes.value = None  # It would be out of date by the time that it is wanted again.
            return
        many = self._nodes.value is not None and len(self._nodes.value.nodes) > MANY_NODES
        self._nodes.every = MANY_NODES_SECONDS if many else READ_SECONDS
        self._nodes.kick()

    def wait_for_queues(self, seconds: float) -> None:
        self._queues.wait(seconds)

    def wait_for_nodes(self, seconds: float) -> None:
        self._nodes.wait(seconds)

    def limit_is_set(self, kind: str, cluster_queue: str, flavor: str, resource: str) -> bool | None:
        """Whether a quota has a 'borrowing' or a 'lending' limit, which the page cannot say. None means unknown."""
        queue = self.queues.cluster_queues.get(cluster_queue)
        quota = queue.quotas.get((resource, flavor)) if queue else None
        if quota is None:
            return None
        return (quota.borrowing_limit if kind == 'borrowing' else quota.lending_limit) is not None

    def _queues_problem(self) -> Problem | None:
        lacking = 'ClusterQueues cannot be read, so the metrics of free quota and of jobs that fit are not sent'
        if failure := self._queues.problem:
            return Problem(f'{lacking}. {failure.cause}', _remedy(failure))
        if refusal := self.queues.unread.get(QueueKind.CLUSTER_QUEUES):
            return Problem(f'{lacking}. {refusal}', _GRANT)
        if refusal := self.queues.unread.get(QueueKind.LOCAL_QUEUES):
            return Problem(f'LocalQueues cannot be read, so a waiting job may lack its ClusterQueue. {refusal}', _GRANT)
        return None

    def _nodes_problem(self) -> Problem | None:
        if not (self._wants_nodes and (failure := self._nodes.problem)):
            return None
        cause = f'Nodes or Pods cannot be read, so the kueue.topology metrics are not sent. {failure.cause}'
        return Problem(cause, _remedy(failure))


def _remedy(failure: Problem) -> str:
    return _GRANT if isinstance(failure, ApiError) and failure.code == HTTPStatus.FORBIDDEN else failure.remedy
