"""Predicts the node on which the scheduler will put a pod's replacement, with taints to steer it where allowed.

The scheduler knows nothing of real load. Left alone it often chooses a hot node, since a node is typically hot because
its pods request too little. A pod may therefore be evicted only if its replacement is all but certain to land on a
node that stays under the thresholds.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, compress, islice
from operator import add, not_
from typing import NamedTuple

from ...model.detailed_pods import DEFAULT_SCHEDULER, DetailedPod
from ...model.load import Load
from ...model.selectors import NodeRules, matches
from .node_state import NodeState
from .placement import PodLocations
from .policy import Policy
from .scoring import PreferenceScorer, Scores, balance_scores, least_allocated_scores
from .snapshot import STEERING_TAINT, Snapshot

_ACCEPTED_RISK = 0.05  # The chance of a bad node, through a tie or the scheduler's sampling, that is put up with.
# The scheduler scores every feasible node up to this number. In a larger cluster it scores a sample.
_SMALLEST_SAMPLE = 100
# The quick test knows nothing of a pod's preferences, so it rules a pod out only at a much higher risk.
_HOPELESS_RISK = 3 * _ACCEPTED_RISK
# With the hot nodes tainted, so many good nodes in a row make it pointless to look further in a large cluster.
_CONVINCING_RUN = 32
_TOO_FEW_GOOD_NODES = 'too few of the nodes that the scheduler favours have room for its load'


class Prediction(NamedTuple):
    """The replacement's most likely node, and the taints that the prediction counts on."""

    destination: NodeState
    nodes_to_taint: frozenset[str]


class _Ranking:
    """The nodes in the order of the best score for requests that any pod could get on them."""

    def __init__(self, nodes: Iterable[NodeState], with_balance: bool) -> None:
        self._with_balance = with_balance
        self._keys = {state: self._key(state) for state in nodes}
        self.nodes = sorted(self._keys, key=self._keys.__getitem__)

    def update(self, state: NodeState) -> None:
        del self.nodes[bisect_left(self.nodes, self._keys[state], key=self._keys.__getitem__)]
        self._keys[state] = self._key(state)
        insort(self.nodes, state, key=self._keys.__getitem__)

    def _key(self, s: NodeState) -> tuple[float, str]:
        taken = s.scored_cpu / s.allocatable_cpu + s.scored_memory / s.allocatable_memory
        imbalance = abs(s.free['cpu'] / s.allocatable_cpu - s.free['memory'] / s.allocatable_memory)
        return taken + imbalance if self._with_balance else taken, s.name


class Predictor:
    """Answers for the placement as it stands. Moves that later predictions must see go through `move`."""

    def __init__(self, snapshot: Snapshot, policy: Policy, placement: PodLocations) -> None:
        self._policy, self._placement = policy, placement
        self._scorer = PreferenceScorer(snapshot, placement.neighbours)
        self._may_taint = snapshot.may_taint and policy.taint
        nodes = placement.nodes
        self._selected = {name for name, state in nodes.items() if matches(policy.node_selector, state.node.labels)}
        self._hot = frozenset(name for name in snapshot.hot_nodes(policy) if name in nodes)
        self._rankings: dict[bool, _Ranking] = {}
        self._allowed: dict[NodeRules, dict[NodeState, bool]] = {}
        self._favourites: dict[tuple[NodeRules, bool, bool], list[NodeState]] = {}
        # This is the default of the scheduler's percentageOfNodesToScore.
        sample = max(len(snapshot.nodes) * max(50 - len(snapshot.nodes) // 125, 5) // 100, _SMALLEST_SAMPLE)
        self._sampled_share = min(sample / max(len(nodes), 1), 1)

    def move(self, pod: DetailedPod, usage: Load, destination: NodeState, count: int = 1) -> None:
        """Moves the pod from its node to the destination. A count of -1 moves it back."""
        self._placement.book(pod, usage, destination, count)
        source = self._placement.nodes.get(pod.node)
        if source:
            source.add_requests([pod], -count)
        self._favourites.clear()
        for ranking in self._rankings.values():
            for state in filter(None, (source, destination)):
                ranking.update(state)

    def rule_out(self, pod: DetailedPod, usage: Load, replacement_seconds: float) -> str | None:
        """Why the pod is not worth a prediction, if a glance at the least requested nodes of a large cluster shows it.

        Where no pod can be placed well, every pod of every hot node is tried, and this keeps that case quick.
        """
        obstacle = self._obstacle_to_steering(pod, replacement_seconds)
        key = self._placement.node_rules(pod), _has_requests(pod), obstacle is None
        if (favourites := self._favourites.get(key)) is None:
            ranked = (s for s in self._ranked(pod) if obstacle or s.name not in self._hot)
            favourites = self._favourites[key] = list(islice(self._allowed_nodes(pod, ranked), _SMALLEST_SAMPLE + 1))
        if len(favourites) <= _SMALLEST_SAMPLE:
            return None
        cpu, memory = usage
        full = [place for place, s in enumerate(favourites) if cpu >= s.spare_cpu or memory >= s.spare_memory]
        bad_places = (place for place in full if favourites[place].fits_requests(pod))
        share = self._sampled_share
        if obstacle:
            risks = accumulate(share * (1 - share) ** place for place in bad_places)
            is_hopeless = any(risk > _HOPELESS_RISK for risk in risks)
            return f'{_TOO_FEW_GOOD_NODES}, and {obstacle}' if is_hopeless else None
        # The bad nodes can be tainted, but the sample must then hold one of the good ones.
        good = len(favourites) - sum(1 for _ in bad_places)
        return _TOO_FEW_GOOD_NODES if (1 - share) ** good > _ACCEPTED_RISK else None

    def predict(self, pod: DetailedPod, usage: Load, replacement_seconds: float) -> Prediction | str:
        """Where the replacement will go, or why that is not good enough."""
        obstacle = self._obstacle_to_steering(pod, replacement_seconds)
        hint = f', and {obstacle}' if obstacle else ''
        if obstacle and pod.rules.scheduler != DEFAULT_SCHEDULER:
            return f'the choice of scheduler {pod.rules.scheduler} cannot be predicted{hint}'
        self._ranked(pod)  # If the ranking is new, it must be made before the node below is changed for a moment.
        # The pod may be gone before its replacement is placed, which makes its own node as attractive as can be.
        source = self._placement.nodes.get(pod.node)
        if source:
            source.add_requests([pod], -1)
        try:
            outcome = self._predict(pod, usage, source, steered=obstacle is None)
        finally:
            if source:
                source.add_requests([pod])
        return outcome + hint if isinstance(outcome, str) else outcome

    def _obstacle_to_steering(self, pod: DetailedPod, replacement_seconds: float) -> str | None:
        if not self._may_taint:
            return 'the role may not taint nodes' if self._policy.taint else '--no-taint is set'
        if not pod.rules.nodes.untolerated((STEERING_TAINT,)):
            return 'it tolerates the taint that would steer it'
        if replacement_seconds > self._policy.wait:
            return 'its replacement may take longer than --wait'
        return None

    def _predict(self, pod: DetailedPod, usage: Load, source: NodeState | None, steered: bool) -> Prediction | str:
        nodes, is_complete = self._contenders(pod, usage, source, steered)
        cpu, memory = usage
        is_good = [cpu < state.spare_cpu and memory < state.spare_memory for state in nodes]
        share = 1 if is_complete else self._sampled_share
        to_taint: frozenset[str] = frozenset()
        if steered:
            bad = self._selected.intersection(state.name for state in compress(nodes, map(not_, is_good)))
            to_taint = self._hot if bad <= self._hot else self._hot | bad
            if not is_complete:  # Any sample has untainted nodes, and those come first.
                kept = [state.name not in bad for state in nodes]
                nodes, is_good = list(compress(nodes, kept)), list(compress(is_good, kept))
        if (1 - share) ** sum(is_good) > _ACCEPTED_RISK:
            return _TOO_FEW_GOOD_NODES
        if not is_complete and len(nodes) == _CONVINCING_RUN and all(is_good):
            # Nothing draws the pod elsewhere, and chance decides which of these nodes the scheduler looks at.
            return Prediction(nodes[0], to_taint)

        preferences = self._scorer.scores(pod, nodes, to_taint)
        without_balance = list(map(add, preferences, least_allocated_scores(pod, nodes)))
        with_balance = list(map(add, without_balance, balance_scores(pod, nodes)))
        # Kubernetes releases differ in how and for which pods they score the balance, so both rankings must be safe.
        rankings = (with_balance, without_balance) if _has_requests(pod) else (without_balance, with_balance)
        for scores in rankings:
            if _risk(scores, is_good, share) > _ACCEPTED_RISK:
                return self._explain(pod, _best(nodes, scores, map(not_, is_good)))
        return Prediction(_best(nodes, rankings[0], is_good), to_taint)

    def _contenders(
        self, pod: DetailedPod, usage: Load, source: NodeState | None, steered: bool
    ) -> tuple[list[NodeState], bool]:
        """The feasible nodes that have a chance to win, and whether they are all the feasible nodes."""
        tainted = self._hot if steered else frozenset()
        untainted = (state for state in self._ranked(pod) if state.name not in tainted)
        feasible = self._feasible(pod, untainted)
        found = list(islice(feasible, _CONVINCING_RUN))
        good = sum(state.fits_load(usage) for state in found) if steered and self._sampled_share < 1 else 0
        if good < _CONVINCING_RUN or (1 - self._sampled_share) ** good > _ACCEPTED_RISK:
            found += islice(feasible, _SMALLEST_SAMPLE + 1 - len(found))
            if len(found) <= _SMALLEST_SAMPLE:
                found += self._feasible(pod, (self._placement.nodes[name] for name in sorted(tainted)))
                return found, True
        if attracting := self._scorer.attracting_nodes(pod):
            found += islice(self._feasible(pod, (s for s in untainted if s.name in attracting)), _SMALLEST_SAMPLE)
        if source and source.name not in tainted and source not in found:
            found += self._feasible(pod, (source,))
        return found, False

    def _feasible(self, pod: DetailedPod, nodes: Iterable[NodeState]) -> Iterator[NodeState]:
        """Yields the nodes that pass the scheduler's filters, whatever their real load."""
        found = (state for state in self._allowed_nodes(pod, nodes) if state.fits_requests(pod))
        tests = self._placement.neighbours.node_tests(pod)
        return (state for state in found if all(test(state.name) for test in tests)) if tests else found

    def _allowed_nodes(self, pod: DetailedPod, nodes: Iterable[NodeState]) -> Iterator[NodeState]:
        """Yields the nodes that suit the pod's selector, node affinity, volumes and tolerations."""
        rules = self._placement.node_rules(pod)
        allowed = self._allowed.setdefault(rules, {})
        for state in nodes:
            if (is_allowed := allowed.get(state)) is None:
                is_allowed = allowed[state] = rules.allow(state.node.labels, state.node.taints)
            if is_allowed:
                yield state

    def _ranked(self, pod: DetailedPod) -> list[NodeState]:
        with_balance = _has_requests(pod)
        if with_balance not in self._rankings:
            self._rankings[with_balance] = _Ranking(self._placement.nodes.values(), with_balance)
        return self._rankings[with_balance].nodes

    @staticmethod
    def _explain(pod: DetailedPod, rival: NodeState) -> str:
        if rival.name == pod.node:
            return 'the scheduler may put it back on this node'
        fault = 'which its load would take to the threshold' if rival.is_cool else 'which is hot or has no known load'
        return f'the scheduler may put it on {rival.name}, {fault}'


def _has_requests(pod: DetailedPod) -> bool:
    return any(pod.cpu_and_memory)


def _best(nodes: Sequence[NodeState], scores: Scores, wanted: Iterable[bool]) -> NodeState:
    """The wanted node with the highest score. Of equals, the one with the most CPU to spare is named."""
    ranked = list(compress(zip(scores, nodes, strict=True), wanted))
    highest = max(score for score, _ in ranked)
    return max((state for score, state in ranked if score == highest), key=lambda state: state.spare_cpu)


def _risk(scores: Scores, is_good: Sequence[bool], share: float) -> float:
    """The chance that no good node wins, if each node is in the scheduler's sample with the probability `share`."""
    if all(is_good):
        return (1 - share) ** len(scores)
    sizes, bad = Counter(scores), Counter(compress(scores, map(not_, is_good)))
    risk, undecided = 0.0, 1.0
    for score in sorted(sizes, reverse=True):
        wins = undecided * (1 - (1 - share) ** sizes[score])
        risk += wins * bad[score] / sizes[score]
        undecided -= wins
    return risk + undecided
