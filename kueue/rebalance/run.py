"""One run: read, plan, and evict if asked to."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..kube.client import Client, Json, path_of
from ..kube.discovery import kueue_version
from ..kube.errors import ApiError
from ..problem import Problem
from .batch import Workload, job_record, workload_record
from .evict import GONE, announce, evict
from .history import DEFAULT_CONFIGMAP, History
from .load import LoadSource
from .plan import Eviction, HotNode, Move, Progress, Snapshot, plan
from .policy import Load, Policy
from .records import Budget, budget_record, node_record, pod_record, volume_record

ROUNDS = 3  # of planning around refused evictions
_UNSURE = 'its eviction got no clear answer, and may have happened'
_RUNNING = 'spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed'

T = TypeVar('T')


@dataclass
class Outcome:
    """After an applied run, the evictions are those that happened."""

    applied: bool
    measured: int = 0
    ignored: dict[str, str] = field(default_factory=dict)  # nodes, and why
    hot: list[HotNode] = field(default_factory=list)
    problem: Problem | None = None


@dataclass(frozen=True)
class Rebalancer:
    client: Client
    source: LoadSource
    policy: Policy
    configmap: str = DEFAULT_CONFIGMAP

    def run(self, apply: bool) -> Outcome:
        outcome = Outcome(apply)
        try:
            snapshot = self._measure(outcome)
            if any(map(self.policy.is_hot, snapshot.node_loads.values())):
                history = History(self.client, self.configmap)
                snapshot = self._complete(snapshot, history)
                if apply:
                    self._apply(snapshot, history, outcome)
                else:
                    outcome.hot = plan(snapshot, self.policy)
        except Problem as problem:
            forbidden = isinstance(problem, ApiError) and problem.code == 403
            remedy = 'Grant the roles in assets/rebalance/rbac.yaml.' if forbidden else problem.remedy
            outcome.problem = Problem(problem.cause, remedy)
        return outcome

    def _measure(self, outcome: Outcome) -> Snapshot:
        nodes = {node.name: node for node in self._list('v1', 'nodes', node_record)}
        loads = self.source.nodes(nodes.values())
        loads |= {name: 'it reports no CPU or memory capacity' for name in nodes if not all(nodes[name].capacity)}
        usable = {name: load for name in nodes if isinstance(load := loads[name], Load)}
        outcome.measured = len(usable)
        outcome.ignored = {name: load for name in nodes if isinstance(load := loads[name], str)}
        if not usable:
            example = ''.join(f' ({name}: {why})' for name, why in list(outcome.ignored.items())[:1])
            raise Problem(
                f'No node has a usable load{example}',
                "Check --cluster-id, and that Prometheus scrapes node-exporter with a node's name or address as its "
                'instance label.',
            )
        return Snapshot(self.client.now(), nodes, usable)

    def _complete(self, snapshot: Snapshot, history: History) -> Snapshot:
        """What only a hot node makes worth reading. Pods come first, so that the Job and Workload of each is listed."""
        pods = self._list('v1', 'pods', pod_record, fieldSelector=_RUNNING)
        hot = {name for name, load in snapshot.node_loads.items() if self.policy.is_hot(load)}
        return replace(
            snapshot,
            pods=pods,
            pod_loads=self.source.pods({(pod.namespace, pod.name) for pod in pods if pod.node in hot}),
            volumes=self._list('v1', 'persistentvolumes', volume_record) if self.policy.evict_pvc_pods else (),
            workloads=self._workloads(),
            jobs=self._list('batch/v1', 'jobs', job_record),
            budgets=self._budgets(),
            history=history.moves,
        )

    def _workloads(self) -> list[Workload]:
        try:
            version = kueue_version(self.client)
        except ApiError as error:
            if error.code == 404:
                return []
            raise
        return list(filter(None, self._list(version, 'workloads', workload_record)))

    def _budgets(self) -> list[Budget]:
        return self._list('policy/v1', 'poddisruptionbudgets', budget_record)

    def _list(self, version: str, plural: str, record: Callable[[Json], T], **query: str) -> list[T]:
        return list(map(record, self.client.items(path_of(version, plural), query)))

    def _apply(self, snapshot: Snapshot, history: History, outcome: Outcome) -> None:
        progress, nodes = Progress(), snapshot.nodes
        keep = max(self.policy.cooldown, self.policy.settle)
        earlier = [move for move in history.moves if snapshot.now - move.at < keep]

        def remember(evictions: Iterable[Eviction]) -> None:
            now = self.client.now()
            moves = (
                Move(now, e.pod.work, nodes[e.pod.node].uid, nodes[e.destination].uid, *e.usage) for e in evictions
            )
            history.write([*earlier, *moves])

        try:
            for _ in range(ROUNDS):
                outcome.hot = plan(snapshot, self.policy, progress)
                planned = [eviction for node in outcome.hot for eviction in node.evictions]
                if len(planned) == len(progress.done):
                    return
                remember(planned)  # first, so that a crash cannot cost the cooldown
                try:
                    self._evict([eviction for eviction in planned if eviction not in progress.done], progress)
                except Problem:
                    with contextlib.suppress(Problem):
                        remember(e for e in planned if e in progress.done or progress.refused.get(e.pod.uid) == _UNSURE)
                    raise
                if len(planned) == len(progress.done):
                    return
                remember(progress.done)
                # A pod that went away by itself needs no other eviction in its place.
                gone = {uid for uid, reason in progress.refused.items() if reason == GONE}
                pods = [pod._replace(terminating=True) if pod.uid in gone else pod for pod in snapshot.pods]
                snapshot = replace(snapshot, pods=pods, budgets=self._budgets())
        finally:
            if sum(len(node.evictions) for node in outcome.hot) > len(progress.done):
                outcome.hot = plan(snapshot, self.policy, replace(progress, stopped=True))

    def _evict(self, evictions: Iterable[Eviction], progress: Progress) -> None:
        upset = set()
        for eviction in evictions:
            pod = eviction.pod
            if pod.node in upset:  # the rest of that node's victims were chosen to go with the refused one
                continue
            try:
                reason = evict(self.client, pod)
            except ApiError as error:
                if not 400 <= error.code < 500:
                    progress.refused[pod.uid] = _UNSURE
                raise
            if reason:
                progress.refused[pod.uid] = reason
                upset.add(pod.node)
            else:
                progress.done.append(eviction)
                announce(self.client, eviction)
