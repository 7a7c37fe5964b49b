"""The read-only view of a cluster that every analysis takes."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from ..model.nodes import Nodes
from ..model.queues import Queues, QuotaKey
from ..model.workload import Workload
from .history import Run, RunHistory, ended_run
from .store import WorkloadStore

Stores = Mapping[str | None, WorkloadStore]  # by namespace, or one under None for all namespaces


class ClusterView:
    """A cluster at the time `now`. It reads the stores in place, so it is valid only until one of them changes.

    Each method that returns Workloads gives unfinished jobs, without their concurrent-admission variants. The
    ClusterQueue None stands for one that is unknown.
    """

    def __init__(
        self,
        stores: Stores,
        queues: Queues,
        history: RunHistory,
        now: float,
        nodes: Nodes | None = None,
        sees_all_workloads: bool = True,
    ) -> None:
        self._stores, self._history = stores, history
        self.queues = queues
        self.now = now
        self.nodes = nodes  # None if they were not read
        self.sees_all_workloads = sees_all_workloads  # False if only some namespaces were read

    @classmethod
    def of(
        cls,
        workloads: Collection[Workload],
        queues: Queues,
        now: float,
        nodes: Nodes | None = None,
        sees_all_workloads: bool = True,
    ) -> 'ClusterView':
        """Return what the check would see after listing these Workloads. The finished ones make the history."""
        store, history = WorkloadStore(now), RunHistory()
        store.seed(workloads)
        view = cls({None: store}, queues, history, now, nodes, sees_all_workloads)
        for cluster_queue, run in view.finished_runs(workloads):
            history.add(cluster_queue, run)
        return view

    def route(self, namespace: str, local_queue: str | None) -> str | None:
        """The ClusterQueue that a LocalQueue leads to."""
        store = self._stores.get(namespace, self._stores.get(None))
        return (_NO_WORKLOADS if store is None else store).route(self.queues, namespace, local_queue)

    def cluster_queue_of(self, workload: Workload) -> str | None:
        """The ClusterQueue that admitted a job, or else the one that it queues in."""
        return workload.cluster_queue or self.route(workload.namespace, workload.local_queue)

    def workload(self, uid: str) -> Workload | None:
        """The unfinished Workload with this UID, which may be a variant."""
        for store in self._stores.values():
            if job := store.jobs.get(uid):
                return job.workload
        return None

    def variants(self, parent: Workload) -> list[Workload]:
        return [variant for store in self._stores.values() for variant in store.variants(parent.uid)]

    def workloads(self) -> Iterator[Workload]:
        for store in self._stores.values():
            yield from store.workloads()

    def cluster_queues_in_use(self) -> set[str | None]:
        """Those in which a job waits or holds quota."""
        return {*self._queued, *self._holding}

    def queued_counts(self) -> dict[str | None, int]:
        """How many jobs wait for a reservation, in each ClusterQueue that has any."""
        return {name: sum(map(len, groups)) for name, groups in self._queued.items()}

    def queued(self, cluster_queue: str | None) -> list[Workload]:
        """The jobs that wait for a reservation."""
        return [workload for group in self._queued.get(cluster_queue, ()) for workload in group.values()]

    def holding(self, cluster_queue: str | None) -> list[Workload]:
        """The jobs that hold quota."""
        return [workload for group in self._holding.get(cluster_queue, ()) for workload in group.values()]

    def held(self, cluster_queue: str) -> Mapping[QuotaKey, int]:
        """The sum of what the jobs of `holding` hold."""
        parts = [
            store.index.held[cluster_queue] for store in self._stores.values() if cluster_queue in store.index.held
        ]
        return parts[0] if len(parts) == 1 else sum(map(Counter, parts), Counter())

    def has_released(self, cluster_queue: str) -> bool:
        """Whether a job has been seen to give quota back there, so that the ClusterQueue's status may be behind."""
        return any(cluster_queue in store.released_to for store in self._stores.values())

    def waiting(self, cluster_queue: str | None) -> list[Workload]:
        """The jobs that are queued, and those that hold quota while they wait for an admission check."""
        return self.queued(cluster_queue) + [workload for workload in self.holding(cluster_queue) if workload.wait]

    def history(self, cluster_queue: str) -> Sequence[Run]:
        """The latest runs that ended, in any order."""
        return self._history.runs(cluster_queue)

    def finished_runs(self, workloads: Iterable[Workload]) -> Iterator[tuple[str, Run]]:
        """The last run of each of these Workloads that has finished, with its ClusterQueue."""
        for workload in workloads:
            run = workload.finish and ended_run(None, workload, self.now)
            if run and (cluster_queue := self.cluster_queue_of(workload)):
                yield cluster_queue, run

    @cached_property
    def _queued(self) -> dict[str | None, list[dict[str, Workload]]]:
        groups: dict[str | None, list[dict[str, Workload]]] = {}
        for store in self._stores.values():
            for (namespace, local_queue), group in store.index.queued.items():
                groups.setdefault(store.route(self.queues, namespace, local_queue), []).append(group)
        return groups

    @cached_property
    def _holding(self) -> dict[str | None, list[dict[str, Workload]]]:
        groups: dict[str | None, list[dict[str, Workload]]] = {}
        for store in self._stores.values():
            for cluster_queue, group in store.index.holding.items():
                groups.setdefault(cluster_queue, []).append(group)
        return groups


_NO_WORKLOADS = WorkloadStore(0)  # It stands in for the store of a namespace that is not followed.
