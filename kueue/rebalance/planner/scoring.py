"""The scores that kube-scheduler's default profile gives to the nodes that could take a pod.

Each of its plugins scores a node from 0 to 100, and the node with the highest weighted sum wins. The scheduler rounds
to whole numbers and breaks ties at random, so the rounding here is the same as its own.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from ...model.detailed_pods import DetailedPod
from ...model.nodes import HOSTNAME
from ...model.selectors import matches
from .neighbours import Neighbours
from .node_state import NodeState
from .snapshot import Snapshot

_MAX_SCORE = 100
_TAINT_WEIGHT, _NODE_AFFINITY_WEIGHT, _POD_AFFINITY_WEIGHT, _SPREAD_WEIGHT = 3, 2, 2, 2
# The scheduler spreads the replicas of these owners by itself, with this maxSkew for each label.
_SPREAD_BY_DEFAULT = ('ReplicaSet', 'ReplicationController', 'StatefulSet')
_DEFAULT_MAX_SKEW = {HOSTNAME: 3, 'topology.kubernetes.io/zone': 5}
# Images score nothing up to the first size, and in full at the second size for each container.
_SMALL_IMAGE_BYTES, _LARGE_IMAGE_BYTES = 23 << 20, 1000 << 20

Scores = list[int]  # One for each node, in the order of the nodes.


def least_allocated_scores(pod: DetailedPod, nodes: Sequence[NodeState]) -> Scores:
    """NodeResourcesFit favours the nodes that have the largest share of CPU and memory left unrequested."""
    cpu, memory = pod.scored_requests
    scores = []
    for state in nodes:
        cpu_left = (state.allocatable_cpu - state.scored_cpu - cpu) * _MAX_SCORE // state.allocatable_cpu
        memory_left = (state.allocatable_memory - state.scored_memory - memory) * _MAX_SCORE // state.allocatable_memory
        scores.append(((cpu_left if cpu_left > 0 else 0) + (memory_left if memory_left > 0 else 0)) // 2)
    return scores


def balance_scores(pod: DetailedPod, nodes: Sequence[NodeState]) -> Scores:
    """NodeResourcesBalancedAllocation favours the nodes whose CPU and memory would be requested to the same degree."""
    cpu, memory = pod.cpu_and_memory
    differences = (
        (s.allocatable_cpu - s.free['cpu'] + cpu) / s.allocatable_cpu
        - (s.allocatable_memory - s.free['memory'] + memory) / s.allocatable_memory
        for s in nodes
    )
    return [int((1 - abs(difference) / 2) * _MAX_SCORE) for difference in differences]


class PreferenceScorer:
    """Scores everything but requests: taints, preferred affinity, spread, and the images that a node holds."""

    def __init__(self, snapshot: Snapshot, neighbours: Neighbours) -> None:
        self._nodes, self._node_images, self._neighbours = snapshot.nodes, snapshot.node_images, neighbours
        self._holders: dict[str, Mapping[str, int]] = {}

    def scores(self, pod: DetailedPod, nodes: Sequence[NodeState], steered_from: frozenset[str]) -> Scores:
        """The weighted sums. The nodes in `steered_from` count as having one more taint that the pod dislikes."""
        totals = [0] * len(nodes)
        for weight, scores in (
            (_TAINT_WEIGHT, _taint_scores(pod, nodes, steered_from)),
            (_NODE_AFFINITY_WEIGHT, _node_affinity_scores(pod, nodes)),
            (_POD_AFFINITY_WEIGHT, self._pod_affinity_scores(pod, nodes)),
            (_SPREAD_WEIGHT, self._spread_scores(pod, nodes)),
            (1, self._image_scores(pod, nodes)),
        ):
            if scores:  # A plugin that has nothing to say gives every node the same, which changes no ranking.
                totals = [total + weight * score for total, score in zip(totals, scores, strict=True)]
        return totals

    def attracting_nodes(self, pod: DetailedPod) -> set[str]:
        """The nodes that could win by a preference or an image, however much of them is requested."""
        found = {name for image in pod.images for name in self._image_holders(image)}
        for _, selector in pod.rules.preferred_nodes:
            found.update(name for name, node in self._nodes.items() if matches(selector, node.labels))
        for label, weights in self._neighbours.attractions(pod):
            if any(weight > 0 for weight in weights.values()):
                found.update(name for name, n in self._nodes.items() if weights.get(n.labels.get(label, ''), 0) > 0)
        return found

    def _pod_affinity_scores(self, pod: DetailedPod, nodes: Sequence[NodeState]) -> Scores | None:
        if not (attractions := list(self._neighbours.attractions(pod))):
            return None
        sums = [sum(weights.get(s.node.labels.get(label, ''), 0) for label, weights in attractions) for s in nodes]
        lowest, span = min(sums), max(sums) - min(sums)
        return [int(_MAX_SCORE * ((each - lowest) / span)) for each in sums] if span else None

    def _spread_scores(self, pod: DetailedPod, nodes: Sequence[NodeState]) -> Scores | None:
        constraints = self._spread_constraints(pod)
        if not constraints:
            return None
        # A node that lacks a label of the pod's own constraints scores nothing. The default ones skip the label.
        needed = {label for label, _, _ in constraints} if pod.rules.preferred_spread else None
        scored = [state for state in nodes if needed <= state.node.labels.keys()] if needed else nodes
        sums = [0.0] * len(scored)
        for label, max_skew, counts in constraints:
            domains = [state.node.labels.get(label) for state in scored]
            per_pod = math.log((len(scored) if label == HOSTNAME else len(set(domains))) + 2)
            sums = [
                total if domain is None else total + counts.get(domain, 0) * per_pod + max_skew - 1
                for total, domain in zip(sums, domains, strict=True)
            ]
        crowding = [int(total + 0.5) for total in sums]
        lowest, highest = min(crowding, default=0), max(crowding, default=0)
        scores = [_MAX_SCORE * (highest + lowest - each) // highest if highest else _MAX_SCORE for each in crowding]
        if len(scored) == len(nodes):
            return scores
        by_node = dict(zip(scored, scores, strict=True))
        return [by_node.get(state, 0) for state in nodes]

    def _spread_constraints(self, pod: DetailedPod) -> list[tuple[str, int, Mapping[str, int]]]:
        """Each soft constraint's label and maxSkew, and the number of its pods in each domain."""
        rules, neighbours = pod.rules, self._neighbours
        if rules.spread or rules.preferred_spread:
            return [
                (each.term.topology_key, each.max_skew, neighbours.others(each.term_for(pod.labels), pod))
                for each in rules.preferred_spread
            ]
        if not pod.controller or pod.controller.kind not in _SPREAD_BY_DEFAULT:
            return []
        hosts = [self._nodes[name].labels for name in neighbours.nodes_of_other_replicas(pod) if name in self._nodes]
        if rules.nodes.required:
            hosts = [labels for labels in hosts if rules.nodes.select(labels)]
        return [
            (label, max_skew, Counter(labels[label] for labels in hosts if label in labels))
            for label, max_skew in _DEFAULT_MAX_SKEW.items()
        ]

    def _image_scores(self, pod: DetailedPod, nodes: Sequence[NodeState]) -> Scores | None:
        holders = [self._image_holders(image) for image in pod.images]
        if not any(holders):
            return None
        span = _LARGE_IMAGE_BYTES * len(pod.images) - _SMALL_IMAGE_BYTES
        sizes = (sum(held.get(state.name, 0) for held in holders) - _SMALL_IMAGE_BYTES for state in nodes)
        return [_MAX_SCORE * min(max(size, 0), span) // span for size in sizes]

    def _image_holders(self, image: str) -> Mapping[str, int]:
        """The nodes that hold the image, each with its size times the share of all nodes that hold it."""
        if image not in self._holders:
            name = image if image.rfind(':') > image.rfind('/') else f'{image}:latest'
            sizes = {node: images[name] for node, images in self._node_images.items() if name in images}
            self._holders[image] = {node: size * len(sizes) // len(self._nodes) for node, size in sizes.items()}
        return self._holders[image]


def _taint_scores(pod: DetailedPod, nodes: Sequence[NodeState], steered_from: frozenset[str]) -> Scores | None:
    untolerated = pod.rules.nodes.untolerated
    counts = [
        (s.name in steered_from) + (sum(bool(untolerated((t,))) for t in s.soft_taints) if s.soft_taints else 0)
        for s in nodes
    ]
    most = max(counts)
    return [_MAX_SCORE - _MAX_SCORE * count // most for count in counts] if most else None


def _node_affinity_scores(pod: DetailedPod, nodes: Sequence[NodeState]) -> Scores | None:
    if not (preferred := pod.rules.preferred_nodes):
        return None
    sums = [sum(weight for weight, selector in preferred if matches(selector, s.node.labels)) for s in nodes]
    most = max(sums)
    return [_MAX_SCORE * each // most for each in sums] if most else None
