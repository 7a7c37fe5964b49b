"""Predicts the node on which the scheduler will put a pod's replacement, with taints to steer it where allowed.

The scheduler knows nothing of real load. Left alone it often chooses a hot node, since a node is typically hot because
its pods request too little. A pod may therefore be evicted only if its replacement is all but certain to land on a
node that stays under the thresholds.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from operator import add, not_
from typing import NamedTuple

from ...model.detailed_pods import DEFAULT_SCHEDULER, DetailedPod
from ...model.load import Load
from ...model.selectors import NodeRules, matches
from .node_state import NodeState
from .placement import Placement
from .policy import Policy
from .scoring import PreferenceScorer, Scores, balance_scores, least_allocated_scores
from .snapshot import STEERING_TAINT, Snapshot

_ACCEPTED_RISK = 0.05  # The chance of a bad node, through a tie or the scheduler's sampling, that is put up with.
# The scheduler scores every feasible node up to this number. In a larger cluster it scores a sample.
_SMALLEST_SAMPLE = 100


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

    def __init__(self, snapshot: Snapshot, policy: Policy, placement: Placement) -> None:
        self._policy, self._placement = policy, placement
        self._scorer = PreferenceScorer(snapshot, placement.neighbours)
        self._may_taint = snapshot.may_taint and policy.taint
        nodes = placement.nodes
        self._selected = {name for name, state in nodes.items() if matches(policy.node_selector, state.node.labels)}
        self._hot = frozenset(name for name in snapshot.hot_nodes(policy) if name in nodes)
        self._rankings: dict[bool, _Ranking] = {}
        self._allowed: dict[NodeRules, dict[NodeState, bool]] = {}
        # This is the default of the scheduler's percentageOfNodesToScore.
        sample = max(len(snapshot.nodes) * max(50 - len(snapshot.nodes) // 125, 5) // 100, _SMALLEST_SAMPLE)
        self._sampled_share = min(sample / max(len(nodes), 1), 1)

    def move(self, pod: DetailedPod, usage: Load, destination: NodeState, count: int = 1) -> None:
        """Moves the pod from its node to the destination. A count of -1 moves it back."""
        self._placement.book(pod, usage, destination, count)
        source = self._placement.nodes.get(pod.node)
        if source:
            source.add_requests((pod,), -count)
        for ranking in self._rankings.values():
            for state in filter(None, (source, destination)):
                ranking.update(state)

    def predict(self, pod: DetailedPod, usage: Load, replacement_seconds: float) -> Prediction | str:
        """Where the replacement will go, or why that is not good enough."""
        obstacle = self._obstacle_to_steering(pod, replacement_seconds)
        hint = f', and {obstacle}' if obstacle else ''
        if obstacle and pod.rules.scheduler != DEFAULT_SCHEDULER:
            return f'the choice of scheduler {pod.rules.scheduler} cannot be predicted{hint}'
        # The pod may be gone before its replacement is placed, which makes its own node as attractive as can be.
        source = self._placement.nodes.get(pod.node)
        if source:
            source.add_requests((pod,), -1)
        try:
            outcome = self._predict(pod, usage, source, steered=obstacle is None)
        finally:
            if source:
                source.add_requests((pod,))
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
        has_requests = bool(pod.requests.get('cpu') or pod.requests.get('memory'))
        nodes, is_complete = self._contenders(pod, source, has_requests, self._hot if steered else frozenset())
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
            return 'too few of the nodes that the scheduler favours have room for its load'

        preferences = self._scorer.scores(pod, nodes, to_taint)
        without_balance = list(map(add, preferences, least_allocated_scores(pod, nodes)))
        with_balance = list(map(add, without_balance, balance_scores(pod, nodes)))
        # Kubernetes releases differ in how and for which pods they score the balance, so both rankings must be safe.
        rankings = (with_balance, without_balance) if has_requests else (without_balance, with_balance)
        for scores in rankings:
            if _risk(scores, is_good, share) > _ACCEPTED_RISK:
                return self._explain(pod, _best(nodes, scores, map(not_, is_good)))
        return Prediction(_best(nodes, rankings[0], is_good), to_taint)

    def _contenders(
        self, pod: DetailedPod, source: NodeState | None, has_requests: bool, tainted: frozenset[str]
    ) -> tuple[list[NodeState], bool]:
        """The feasible nodes that have a chance to win, and whether they are all the feasible nodes."""
        if has_requests not in self._rankings:
            self._rankings[has_requests] = _Ranking(self._placement.nodes.values(), with_balance=has_requests)
        ranked = self._rankings[has_requests].nodes
        untainted = (state for state in ranked if state.name not in tainted)
        found = list(islice(self._feasible(pod, untainted), _SMALLEST_SAMPLE + 1))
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
        rules, tests = self._placement.node_rules(pod), self._placement.neighbours.node_tests(pod)
        allowed = self._allowed.setdefault(rules, {})
        for state in nodes:
            if (is_allowed := allowed.get(state)) is None:
                is_allowed = allowed[state] = rules.allow(state.node.labels, state.node.taints)
            if is_allowed and state.fits_requests(pod) and (not tests or all(test(state.name) for test in tests)):
                yield state

    @staticmethod
    def _explain(pod: DetailedPod, rival: NodeState) -> str:
        if rival.name == pod.node:
            return 'the scheduler may put it back on this node'
        fault = 'which its load would take to the threshold' if rival.is_cool else 'which is hot or has no known load'
        return f'the scheduler may put it on {rival.name}, {fault}'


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
