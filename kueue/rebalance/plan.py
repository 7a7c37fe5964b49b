"""Which pods leave which nodes. Pure: the same cluster, load and history give the same plan."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..text import duration
from .batch import Batch, Job, Stakes, Workload
from .choice import NEGLIGIBLE, Candidate, choose, reached, remaining, share
from .policy import NAMES, Load, Policy
from .protection import protection
from .records import Budget, Node, Pod, Volume
from .room import Host, Room
from .selectors import SelectorIndex

_JUST_UNDER = 1e-3  # percent; a node at its threshold is still hot


class Move(NamedTuple):
    """An eviction by an earlier run. Nodes are given by UID."""

    at: float
    work: str
    source: str
    destination: str
    cpu: float
    memory: float


@dataclass(frozen=True)
class Snapshot:
    now: float
    nodes: Mapping[str, Node]
    node_loads: Mapping[str, Load]  # only those that can be trusted
    pods: Sequence[Pod] = ()
    pod_loads: Mapping[tuple[str, str], Load | str] = field(default_factory=dict)  # or why there is none
    budgets: Sequence[Budget] = ()
    volumes: Sequence[Volume] = ()
    jobs: Sequence[Job] = ()
    workloads: Sequence[Workload] = ()
    history: Sequence[Move] = ()


class Eviction(NamedTuple):
    pod: Pod
    usage: Load
    destination: str  # a node that can take it; the scheduler has the last word
    gpu_seconds: float
    reason: str


class Skip(NamedTuple):
    pod: Pod
    reason: str


class HotNode(NamedTuple):
    name: str
    before: Load
    after: Load
    target_reached: bool
    evictions: list[Eviction]
    skipped: list[Skip]


@dataclass
class Progress:
    """How far a run has got, for when it must plan again."""

    done: list[Eviction] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # why, by pod UID
    stopped: bool = False


class Allowance(NamedTuple):
    """Evictions that several pods draw on: a disruption budget, or a Job's retries."""

    key: tuple[str, ...]
    size: int
    when_spent: str


def plan(snapshot: Snapshot, policy: Policy, progress: Progress | None = None) -> list[HotNode]:
    """The hottest node first."""
    loads = snapshot.node_loads
    hot = [name for name, load in loads.items() if policy.is_hot(load)]
    hot.sort(key=lambda name: (min(t - used for t, used in zip(policy.threshold, loads[name], strict=True)), name))
    planner = _Planner(snapshot, policy, progress or Progress())
    return [planner.relieve(snapshot.nodes[name]) for name in hot]


class _Planner:
    def __init__(self, snapshot: Snapshot, policy: Policy, progress: Progress) -> None:
        self._snapshot, self._policy, self._progress = snapshot, policy, progress
        self._pods_by_node: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in snapshot.pods:
            self._pods_by_node[pod.node].append(pod)
        self._room = Room(snapshot.nodes, self._pods_by_node, snapshot.volumes, snapshot.node_loads, policy)
        self._batch = Batch(snapshot.jobs, snapshot.workloads)
        self._budgets: defaultdict[str, SelectorIndex[Budget]] = defaultdict(SelectorIndex)
        for budget in snapshot.budgets:
            self._budgets[budget.namespace].add(budget.pods, budget)
        self._left = policy.max_per_run - len(progress.done)
        self._needs: dict[Candidate, tuple[list[Allowance], list[Host]]] = {}
        self._placed: dict[Candidate, Host] = {}
        # A terminating pod is a failure that its Job may not have counted yet.
        self._spent: Counter[tuple[str, ...]] = Counter(
            ('Job', pod.owner.uid) for pod in snapshot.pods if pod.terminating and pod.owner
        )
        for eviction in progress.done:
            self._room.book(eviction.pod, eviction.usage, self._room.hosts[eviction.destination])
            self._spent.update(a.key for a in self._allowances(eviction.pod, self._stakes(eviction.pod)))
        self._recall(snapshot.history)

    def _recall(self, history: Sequence[Move]) -> None:
        ages = sorted(((self._snapshot.now - move.at, move) for move in history), reverse=True)
        self._cooling = {move.work: age for age, move in ages if age < self._policy.cooldown}
        self._settling = {move.source: age for age, move in ages if age < self._policy.settle}
        hosts = {host.node.uid: host for host in self._room.hosts.values()}
        for age, move in ages:
            if age < self._policy.settle and move.destination in hosts:  # its average does not show the pod yet
                hosts[move.destination].burden(Load(move.cpu, move.memory), 1)

    def relieve(self, node: Node) -> HotNode:
        policy, before = self._policy, self._snapshot.node_loads[node.name]
        evictions = [eviction for eviction in self._progress.done if eviction.pod.node == node.name]
        gone = {eviction.pod.uid for eviction in evictions}
        pods = [pod for pod in self._pods_by_node[node.name] if pod.uid not in gone]
        leaving = [usage for pod in pods if pod.terminating and isinstance(usage := self._usage(pod), Load)]
        # Only a resource that reached its threshold has to come down to its target.
        goal = Load(
            *(t if b >= limit else b for b, limit, t in zip(before, policy.threshold, policy.target, strict=True))
        )

        def after() -> Load:
            shares = [node.percent(usage) for usage in (*leaving, *(eviction.usage for eviction in evictions))]
            return Load(*(max(before[i] - sum(part[i] for part in shares), 0) for i in (0, 1)))

        excess = Load(*(now - wanted for now, wanted in zip(after(), goal, strict=True)))
        urgent = Load(*(now - hot + _JUST_UNDER for now, hot in zip(after(), policy.threshold, strict=True)))
        limit = min(policy.max_per_node - len(evictions), self._left)
        halt = self._halt(node, excess, limit)
        judged = [(pod, self._judge(pod, node, halt)) for pod in pods]
        victims = choose([c for _, c in judged if isinstance(c, Candidate)], excess, urgent, limit, self)
        victims = [victim for victim in victims if self.take(victim)]
        self._left -= len(victims)
        reason = _overload(before, policy)
        evictions += (
            Eviction(v.pod, v.usage, self._placed[v].node.name, v.gpu_seconds, reason)
            for v in sorted(victims, key=lambda victim: victim.priority)
        )
        left = remaining(excess, victims)
        halt = self._halt(node, left, limit - len(victims))
        skipped = [
            Skip(pod, verdict if isinstance(verdict, str) else halt or self._passed_over(verdict, excess, left))
            for pod, verdict in judged
            if verdict not in victims
        ]
        return HotNode(node.name, before, after(), reached(left), evictions, skipped)

    def take(self, candidate: Candidate) -> bool:
        allowances, options = self._needs[candidate]
        if self._exhausted(allowances) or not (host := self._room.place(candidate.pod, candidate.usage, options)):
            return False
        self._placed[candidate] = host
        for allowance in allowances:
            self._spent[allowance.key] += 1
        return True

    def give_back(self, candidate: Candidate) -> None:
        self._room.book(candidate.pod, candidate.usage, self._placed.pop(candidate), -1)
        for allowance in self._needs[candidate][0]:
            self._spent[allowance.key] -= 1

    def _halt(self, node: Node, excess: Load, limit: int) -> str:
        """Why no further pod leaves the node."""
        if reached(excess):
            return 'not needed to reach the target'
        if self._progress.stopped:
            return 'the run stopped early'
        if not node.ready:
            return 'the node is not Ready'
        if (age := self._settling.get(node.uid)) is not None:
            return f"cooldown: the node's load is settling after an eviction {duration(age)} ago"
        if self._left <= 0:
            return f'the limit of {self._policy.max_per_run} evictions per run is reached'
        return f'the limit of {self._policy.max_per_node} evictions per node is reached' if limit <= 0 else ''

    def _judge(self, pod: Pod, node: Node, halt: str) -> Candidate | str:
        """A pod that can move, or why it stays."""
        stakes, usage = self._stakes(pod), self._usage(pod)
        if reason := self._progress.refused.get(pod.uid) or protection(pod, stakes, self._policy):
            return reason
        allowances = self._allowances(pod, stakes)
        if reason := self._exhausted(allowances):
            return reason
        if (age := self._cooling.get(pod.work)) is not None:
            return f'cooldown: a pod of the same owner was evicted {duration(age)} ago'
        if isinstance(usage, str):
            return usage
        options = halt or self._room.options(pod, usage)
        if isinstance(options, str):
            return options
        candidate = Candidate(pod, usage, node.percent(usage), stakes.priority, stakes.gpu_seconds)
        self._needs[candidate] = allowances, options
        return candidate

    def _passed_over(self, candidate: Candidate, excess: Load, left: Load) -> str:
        """Why a pod that could move by itself stays on a node that is still above its target."""
        if share(candidate, excess) < NEGLIGIBLE or not share(candidate, left):
            return 'uses too little to help'
        if share(candidate, excess) < NEGLIGIBLE * candidate.cost:
            return 'uses too little to be worth the GPU time that it would lose'
        return self._exhausted(self._needs[candidate][0]) or 'no other node has room left after the earlier evictions'

    def _allowances(self, pod: Pod, stakes: Stakes) -> list[Allowance]:
        budgets = list(self._budgets[pod.namespace].selecting(pod.labels))
        found = [
            Allowance(('Budget', b.namespace, b.name), b.allowed, f'PodDisruptionBudget {b.name} allows no more')
            for b in budgets
        ]
        if len(budgets) > 1:
            found = [Allowance((), 0, 'several PodDisruptionBudgets select it, which the Eviction API refuses')]
        if (job := stakes.job) and job.on_eviction == 'Count' and not self._policy.evict_last_attempts:
            reason = f'it would fail Job {job.name}: backoffLimit leaves no retry'
            found.append(Allowance(('Job', job.uid), job.retries, reason))
        return found

    def _exhausted(self, allowances: Sequence[Allowance]) -> str:
        return next((a.when_spent for a in allowances if self._spent[a.key] >= a.size), '')

    def _stakes(self, pod: Pod) -> Stakes:
        return self._batch.stakes(pod, self._snapshot.now)

    def _usage(self, pod: Pod) -> Load | str:
        return self._snapshot.pod_loads.get((pod.namespace, pod.name), 'its load is missing')


def _overload(load: Load, policy: Policy) -> str:
    return ' and '.join(
        f'node {name} at {used:.1f}% (threshold {threshold:g}%, target {target:g}%)'
        for name, used, threshold, target in zip(NAMES, load, policy.threshold, policy.target, strict=True)
        if used >= threshold
    )
