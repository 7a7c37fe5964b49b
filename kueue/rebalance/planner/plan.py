"""Plans the evictions from each hot node in turn."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from ...model.detailed_pods import DetailedPod
from ...model.load import RESOURCE_LABELS, Load, Reading, capacity_of
from ...model.nodes import Node
from ...text import duration
from .allowances import Allowance, Allowances
from .choice import NEGLIGIBLE_SHARE, EvictablePod, Rank, choose_enough, choose_helpful, reached, remaining, share
from .impact import EvictionImpact, ImpactAssessor
from .node_state import NodeState
from .placement import PodLocations
from .policy import Policy
from .prediction import Prediction, Predictor
from .protection import is_leaving, protection
from .requeue import RequeueCheck
from .results import NodePlan, PlannedEviction, RunProgress, SkippedPod
from .snapshot import Snapshot

_JUST_UNDER_PERCENT = 1e-3  # A node at its threshold is still hot.
_STARTING_SECONDS = 300  # A younger pod's load is that of its start, and may well pass.
_SEARCHES_PER_NODE = 4  # Each further search leaves out the victims that the scheduler would have misplaced.
_RANK = attrgetter('rank')
_NO_ROOM_LEFT = 'no other node has room left after the earlier evictions'


def plan(snapshot: Snapshot, policy: Policy, progress: RunProgress | None = None) -> list[NodePlan]:
    """Returns the plan for each hot node, the hottest first. Evictions that `progress` has made are part of it."""
    planner = _Planner(snapshot, policy, progress or RunProgress())
    return [planner.relieve(snapshot.nodes[name]) for name in snapshot.hot_nodes(policy)]


class _Planner:
    """The state of one plan. It also serves the search in choice.py as its Bookings."""

    def __init__(self, snapshot: Snapshot, policy: Policy, progress: RunProgress) -> None:
        self._snapshot, self._policy, self._progress = snapshot, policy, progress
        self._placement = PodLocations(snapshot, policy)
        self._predictor = Predictor(snapshot, policy, self._placement)
        self._assessor = ImpactAssessor(snapshot)
        self._allowances = Allowances(snapshot, policy)
        self._requeue_check = snapshot.kueue and RequeueCheck(snapshot.kueue)
        self._drawn_on: dict[EvictablePod, list[Allowance]] = {}
        self._options: dict[EvictablePod, list[NodeState]] = {}
        self._expects_misplacement = False  # This is set when predictions failed for the node before.
        self._booked: dict[EvictablePod, NodeState] = {}
        self._left_in_run = policy.max_per_run - len(progress.counted)
        for eviction in progress.counted:
            self._allowances.spend(self._allowances.needed_by(eviction.pod, eviction.impact))
            if destination := self._placement.nodes.get(progress.destination_of(eviction)):
                self._predictor.move(eviction.pod, eviction.usage, destination)

        # The oldest come first, so that the age of the latest eviction of an owner or from a node is the one kept.
        history = [(snapshot.now - past.at, past) for past in sorted(snapshot.history)]
        self._cooling_owners = {past.owner_key: age for age, past in history if age < policy.cooldown}
        self._settling_nodes = {past.source: age for age, past in history if age < policy.settle}
        by_uid = {state.node.uid: state for state in self._placement.nodes.values()}
        for age, past in history:
            if age < policy.settle and past.destination in by_uid:  # That node's average does not show the pod yet.
                by_uid[past.destination].add_load(Load(past.cpu, past.memory))

    def relieve(self, node: Node) -> NodePlan:
        policy, before, capacity = self._policy, self._snapshot.node_loads[node.name], capacity_of(node)
        assert capacity, 'a node without a capacity has no load'
        evictions = [eviction for eviction in self._progress.evicted if eviction.pod.node == node.name]
        gone = {eviction.pod.uid for eviction in evictions}
        pods = [pod for pod in self._placement.pods_by_node[node.name] if pod.uid not in gone]
        leaving = [usage for pod in pods if is_leaving(pod) and isinstance(usage := self._usage(pod), Load)]

        def load_left() -> Load:
            parts = [usage.percent_of(capacity) for usage in (*leaving, *(each.usage for each in evictions))]
            return Load(*(max(before[i] - sum(part[i] for part in parts), 0) for i in (0, 1)))

        # Only a resource that has reached its threshold has to come down to its target.
        current = load_left()
        excess = Load(*(current[i] - policy.target[i] if before[i] >= policy.threshold[i] else 0 for i in (0, 1)))
        urgent = Load(*(current[i] - policy.threshold[i] + _JUST_UNDER_PERCENT for i in (0, 1)))
        counted = sum(eviction.pod.node == node.name for eviction in self._progress.counted)
        limit = min(policy.max_per_node - counted, self._left_in_run)
        halt = self._halt_reason(node, excess, limit)
        verdicts = [(pod, self._judge(pod, capacity, halt)) for pod in pods]
        candidates = [verdict for _, verdict in verdicts if isinstance(verdict, EvictablePod)]
        victims, dropped = self._choose_victims(candidates, excess, urgent, limit)

        self._left_in_run -= len(victims)
        reason = _describe_overload(before, policy)
        evictions += (
            PlannedEviction(victim.pod, victim.usage, victim.impact, destination.name, nodes_to_taint, reason)
            for victim, (destination, nodes_to_taint) in victims.items()
        )
        left = remaining(excess, list(victims))
        halt = self._halt_reason(node, left, limit - len(victims))

        def why_it_stays(verdict: EvictablePod | str) -> str:
            if isinstance(verdict, str):
                return verdict
            return dropped.get(verdict) or halt or self._why_passed_over(verdict, excess, left)

        skipped = [SkippedPod(pod, why_it_stays(verdict)) for pod, verdict in verdicts if verdict not in victims]
        return NodePlan(node.name, before, load_left(), reached(left), evictions, skipped)

    def book(self, candidate: EvictablePod) -> bool:
        allowances, options = self._drawn_on[candidate], self._options[candidate]
        if self._allowances.exhausted(allowances):
            return False
        if not (destination := self._placement.first_fit(candidate.pod, candidate.usage, options)):
            return False
        self._booked[candidate] = destination
        self._placement.book(candidate.pod, candidate.usage, destination)
        self._allowances.spend(allowances)
        return True

    def cancel(self, candidate: EvictablePod) -> None:
        self._placement.book(candidate.pod, candidate.usage, self._booked.pop(candidate), -1)
        self._allowances.spend(self._drawn_on[candidate], -1)

    def _choose_victims(
        self, candidates: Sequence[EvictablePod], excess: Load, urgent: Load, limit: int
    ) -> tuple[dict[EvictablePod, Prediction], dict[EvictablePod, str]]:
        """Returns the victims, now moved, and why other candidates were dropped for where they would go.

        A prediction costs far more than the search's test for room, so only the search's result is put to it.
        """
        dropped: dict[EvictablePod, str] = {}
        for search in range(1, _SEARCHES_PER_NODE + 1):
            chosen = self._search(candidates, dropped, excess, urgent, limit)
            victims: dict[EvictablePod, Prediction] = {}
            for candidate in chosen:
                if isinstance(prediction := self._predict(candidate), str):
                    dropped[candidate] = prediction
                else:
                    victims[candidate] = prediction
                    self._move(candidate, prediction, 1)
            if len(victims) == len(chosen) or search == _SEARCHES_PER_NODE:
                break
            for candidate, prediction in victims.items():
                self._move(candidate, prediction, -1)
            if search == 1:  # Where one pod would be misplaced most are, so all are tried before the next search.
                self._expects_misplacement = self._policy.predict
                for candidate in (c for c in candidates if c not in chosen and c not in dropped):
                    if isinstance(outcome := self._find_room(candidate) or self._predict(candidate), str):
                        dropped[candidate] = outcome
        if not dropped and victims:
            self._expects_misplacement = False
        return victims, dropped

    def _search(
        self,
        candidates: Sequence[EvictablePod],
        dropped: dict[EvictablePod, str],
        excess: Load,
        urgent: Load,
        limit: int,
    ) -> list[EvictablePod]:
        """Chooses among the candidates that have room, and adds the others to `dropped`.

        Room is sought one rank at a time, because the higher ranks are usually not needed.
        """
        pool: list[EvictablePod] = []
        for _, same_rank in groupby(sorted(candidates, key=_RANK), key=_RANK):
            for candidate in same_rank:
                if candidate not in dropped and candidate not in self._options and (why := self._find_room(candidate)):
                    dropped[candidate] = why
                if candidate not in dropped:
                    pool.append(candidate)
            if (victims := choose_enough(pool, excess, urgent, limit, self)) is not None:
                return victims
        return choose_helpful(pool, excess, urgent, limit, self)

    def _predict(self, candidate: EvictablePod) -> Prediction | str:
        pod, usage = candidate.pod, candidate.usage
        if self._policy.predict:
            return self._predictor.predict(pod, usage, candidate.impact.replacement_seconds)
        destination = self._placement.first_fit(pod, usage, self._options[candidate])
        return Prediction(destination, frozenset()) if destination else _NO_ROOM_LEFT

    def _move(self, candidate: EvictablePod, prediction: Prediction, count: int) -> None:
        self._predictor.move(candidate.pod, candidate.usage, prediction.destination, count)
        self._allowances.spend(self._drawn_on[candidate], count)

    def _halt_reason(self, node: Node, excess: Load, limit: int) -> str | None:
        """Why no further pod leaves the node."""
        if reached(excess):
            return 'not needed to reach the target'
        if reason := self._progress.stop_reason or self._progress.abandoned_nodes.get(node.name):
            return reason
        if not node.ready:
            return 'the node is not Ready'
        if (age := self._settling_nodes.get(node.uid)) is not None:
            return f"cooldown: the node's load is settling after an eviction {duration(age)} ago"
        if self._left_in_run <= 0:
            return f'the limit of {self._policy.max_per_run} evictions per run is reached'
        return f'the limit of {self._policy.max_per_node} evictions per node is reached' if limit <= 0 else None

    def _judge(self, pod: DetailedPod, capacity: Load, halt: str | None) -> EvictablePod | str:
        """Returns the pod as a candidate if it could move by itself, and otherwise why it stays."""
        policy, progress, now = self._policy, self._progress, self._snapshot.now
        if reason := progress.refused_pods.get(pod.uid):
            return reason
        impact, usage = self._assessor.assess(pod), self._usage(pod)
        if reason := protection(pod, impact, policy, now) or progress.refused_namespaces.get(pod.namespace):
            return reason
        if self._cooling_owners and (age := self._cooling_owners.get(pod.owner_key)) is not None:
            return f'cooldown: a pod of the same owner was evicted {duration(age)} ago'
        allowances = self._allowances.needed_by(pod, impact)
        if reason := self._allowances.exhausted(allowances):
            return reason
        if isinstance(usage, str):
            return usage
        if halt:
            return halt
        if impact.requeues and not policy.evict_requeued_pods and (reason := self._requeue_obstacle(impact)):
            return reason
        workload_priority = impact.workload.priority if impact.workload else None
        rank = Rank(
            pod_priority=pod.priority,
            workload_priority=pod.priority if workload_priority is None else workload_priority,
            is_unready=not pod.ready,
            is_starting=now - pod.started_at < _STARTING_SECONDS,
            is_sole_replica=impact.is_replica and not self._allowances.other_replicas(pod),
        )
        candidate = EvictablePod(pod, usage, usage.percent_of(capacity), rank, impact)
        self._drawn_on[candidate] = allowances
        return candidate

    def _find_room(self, candidate: EvictablePod) -> str | None:
        """Finds the nodes that have room for the candidate, or says why there are none. Nothing may be booked."""
        pod, usage, seconds = candidate.pod, candidate.usage, candidate.impact.replacement_seconds
        if self._expects_misplacement and (reason := self._predictor.rule_out(pod, usage, seconds)):
            return reason
        if isinstance(options := self._placement.options(pod, usage), str):
            return options
        self._options[candidate] = options
        return None

    def _requeue_obstacle(self, impact: EvictionImpact) -> str | None:
        if self._requeue_check and impact.workload:
            return self._requeue_check.obstacle(impact.workload)
        return 'its Workload was not found, so its replacement may have to queue'

    def _why_passed_over(self, candidate: EvictablePod, excess: Load, left: Load) -> str:
        """Why a pod that could move by itself stays on a node that is still above its target."""
        if share(candidate, excess) < NEGLIGIBLE_SHARE or not share(candidate, left):
            return 'uses too little to help'
        if share(candidate, excess) < NEGLIGIBLE_SHARE * candidate.cost:
            return 'uses too little to be worth the GPU time that it would lose'
        return self._allowances.exhausted(self._drawn_on[candidate]) or _NO_ROOM_LEFT

    def _usage(self, pod: DetailedPod) -> Reading:
        return self._snapshot.pod_loads.get(pod.key, 'its load is missing')


def _describe_overload(load: Load, policy: Policy) -> str:
    return ' and '.join(
        f'node {label} at {used:.1f}% (threshold {threshold:g}%, target {target:g}%)'
        for label, used, threshold, target in zip(RESOURCE_LABELS, load, policy.threshold, policy.target, strict=True)
        if used >= threshold
    )
