"""Pod affinity, anti-affinity and topology spread, kept up to date as the plan moves pods."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from ...model.detailed_pods import DetailedPod, PodTerm
from ...model.nodes import Node
from ...model.selectors import NodeRules, matches
from .selector_index import SelectorIndex

# A number for each value of a topology label, such as the matching pods in each zone.
DomainCounts = Counter[str]
# Whether a pod may run on the node with this name.
NodeTest = Callable[[str], bool]

_REQUIRED_AFFINITY_WEIGHT = 1  # The scheduler's hardPodAffinityWeight.


class _TermCounts:
    """The counts of several terms, with an index of the terms by the pods that they select."""

    def __init__(self) -> None:
        self.by_term: dict[PodTerm, DomainCounts] = {}
        self._index: SelectorIndex[PodTerm] = SelectorIndex()
        self._selecting: dict[str, list[PodTerm]] = {}  # The search asks about the same pods again and again.

    def counts(self, term: PodTerm) -> DomainCounts:
        if (counts := self.by_term.get(term)) is None:
            counts = self.by_term[term] = Counter()
            self._index.add(term.selector, term)
            self._selecting.clear()
        return counts

    def selecting(self, pod: DetailedPod) -> list[PodTerm]:
        if (terms := self._selecting.get(pod.uid)) is None:
            terms = [term for term in self._index.selecting(pod.labels) if _covers_namespace(term, pod)]
            self._selecting[pod.uid] = terms
        return terms


class Neighbours:
    """Where the pods are that attract or repel one another.

    Every question is about a pod that has not moved yet. The answer leaves that pod out, since it will be gone when
    its replacement is placed, and it holds until the next move.
    """

    def __init__(self, nodes: Mapping[str, Node], pods: Sequence[DetailedPod]) -> None:
        self._nodes, self._pods = nodes, pods
        self._moved_to: dict[str, str] = {}
        self._domains: dict[tuple[str, NodeRules | None], dict[str, str]] = {}
        self._domain_sets: dict[tuple[str, NodeRules | None], set[str]] = {}
        self._label_indexes: dict[str, defaultdict[str, list[DetailedPod]]] = {}
        self._selected = _TermCounts()  # The pods that a term selects, counted when it is first asked about.
        self._repelling = _TermCounts()  # The pods that have the term as a required anti-affinity.
        self._preferring = _TermCounts()  # The sum of the weights with which pods prefer or avoid what it selects.
        for pod in filter(_has_terms, pods):
            self._count_own_terms(pod, pod.node, 1)

    def move(self, pod: DetailedPod, node: str) -> None:
        selecting = self._selected.selecting(pod)
        if selecting or _has_terms(pod):
            for where, change in ((self._node_of(pod), -1), (node, 1)):
                self._count_own_terms(pod, where, change)
                for term in selecting:
                    self._count(self._selected, term, where, change)
        self._moved_to[pod.uid] = node

    def node_tests(self, pod: DetailedPod) -> list[NodeTest]:
        """The tests that a node must all pass for the pod's required rules, and those of other pods, to hold."""
        rules = pod.rules
        tests = [self._test(term, self.others(term, pod), 0, 0, unlabelled=True) for term in rules.anti_affinity]
        for term in self._repelling.selecting(pod):
            others = self._without(self._repelling.by_term[term], term, pod, int(term in rules.anti_affinity))
            tests.append(self._test(term, others, 0, 0, unlabelled=True))
        for term in rules.affinity:
            others = self.others(term, pod)
            is_first_of_its_kind = _selects(term, pod) and not any(others.values())
            tests.append(self._test(term, others, 0 if is_first_of_its_kind else 1, len(self._pods)))
        for constraint in rules.spread:
            term = constraint.term_for(pod.labels)
            others, domains = self.others(term, pod), self._distinct_domains(term)
            fewest = min(others[domain] for domain in domains) if len(domains) >= constraint.min_domains else 0
            tests.append(self._test(term, others, 0, fewest + constraint.max_skew - _selects(term, pod)))
        return tests

    def attractions(self, pod: DetailedPod) -> Iterator[tuple[str, Mapping[str, int]]]:
        """Yields topology labels, each with how strongly its domains attract the pod. What repels is negative."""
        for weight, term in pod.rules.preferred_pods:
            yield term.topology_key, {domain: weight * count for domain, count in self.others(term, pod).items()}
        for term in self._preferring.selecting(pod):
            own_weight = sum(weight for weight, own in _weighted_terms(pod) if own == term)
            yield term.topology_key, self._without(self._preferring.by_term[term], term, pod, own_weight)

    def nodes_of_other_replicas(self, pod: DetailedPod) -> list[str]:
        """One entry for each other pod of the same owner."""
        replicas = self._by_controller[pod.controller.uid] if pod.controller else ()
        return [self._node_of(other) for other in replicas if other.uid != pod.uid and not other.terminating]

    def others(self, term: PodTerm, pod: DetailedPod) -> DomainCounts:
        """How many other pods the term selects in each domain."""
        if term not in self._selected.by_term:
            counts, domains = self._selected.counts(term), self.domains(term)
            ignores_terminating = term.counted_nodes is not None  # A spread constraint does, and affinity does not.
            for other in self._likely_matches(term):
                is_counted = _selects(term, other) and not (ignores_terminating and other.terminating)
                if is_counted and (domain := domains.get(self._node_of(other))) is not None:
                    counts[domain] += 1
        return self._without(self._selected.by_term[term], term, pod, int(_selects(term, pod)))

    def domains(self, term: PodTerm) -> Mapping[str, str]:
        """The domain of each node that counts for the term, by the node's name."""
        label, rules = key = term.topology_key, term.counted_nodes
        if (domains := self._domains.get(key)) is None:
            domains = self._domains[key] = {
                name: node.labels[label]
                for name, node in self._nodes.items()
                if label in node.labels and (rules is None or rules.allow(node.labels, node.taints))
            }
        return domains

    def _distinct_domains(self, term: PodTerm) -> set[str]:
        key = term.topology_key, term.counted_nodes
        if key not in self._domain_sets:
            self._domain_sets[key] = set(self.domains(term).values())
        return self._domain_sets[key]

    def _node_of(self, pod: DetailedPod) -> str:
        return self._moved_to.get(pod.uid, pod.node)

    def _test(self, term: PodTerm, counts: DomainCounts, low: int, high: int, unlabelled: bool = False) -> NodeTest:
        """Passes a node whose domain has a count in the range. `unlabelled` is the answer for one without a domain."""
        domains = self.domains(term)
        return lambda node: low <= counts.get(domains[node], 0) <= high if node in domains else unlabelled

    def _without(self, counts: DomainCounts, term: PodTerm, pod: DetailedPod, own_part: int) -> DomainCounts:
        if own_part and (domain := self.domains(term).get(pod.node)) is not None:
            counts = counts.copy()
            counts[domain] -= own_part
        return counts

    def _count_own_terms(self, pod: DetailedPod, node: str, change: int) -> None:
        for term in pod.rules.anti_affinity:
            self._count(self._repelling, term, node, change)
        for weight, term in _weighted_terms(pod):
            self._count(self._preferring, term, node, weight * change)

    def _count(self, table: _TermCounts, term: PodTerm, node: str, change: int) -> None:
        counts = table.counts(term)
        if (domain := self.domains(term).get(node)) is not None:
            counts[domain] += change

    def _likely_matches(self, term: PodTerm) -> Iterable[DetailedPod]:
        """The pods that meet the term's narrowest requirement."""
        required = (requirement for requirement in term.selector if requirement.operator == 'In')
        groups = [[self._by_label(r.key).get(value, ()) for value in set(r.values)] for r in required]
        narrowest = min(groups, key=lambda parts: sum(map(len, parts)), default=[self._pods])
        return (pod for part in narrowest for pod in part)

    def _by_label(self, key: str) -> Mapping[str, Sequence[DetailedPod]]:
        if key not in self._label_indexes:
            index = self._label_indexes[key] = defaultdict(list)
            for pod in self._pods:
                if key in pod.labels:
                    index[pod.labels[key]].append(pod)
        return self._label_indexes[key]

    @cached_property
    def _by_controller(self) -> Mapping[str, Sequence[DetailedPod]]:
        found = defaultdict(list)
        for pod in self._pods:
            if pod.controller:
                found[pod.controller.uid].append(pod)
        return found


def _has_terms(pod: DetailedPod) -> bool:
    rules = pod.rules
    return bool(rules.anti_affinity or rules.affinity or rules.preferred_pods)


def _weighted_terms(pod: DetailedPod) -> Sequence[tuple[int, PodTerm]]:
    """The terms with which a running pod draws new pods to its domain, or turns them away."""
    rules = pod.rules
    if not rules.affinity:
        return rules.preferred_pods
    return (*rules.preferred_pods, *((_REQUIRED_AFFINITY_WEIGHT, term) for term in rules.affinity))


def _covers_namespace(term: PodTerm, pod: DetailedPod) -> bool:
    return term.namespaces is None or pod.namespace in term.namespaces


def _selects(term: PodTerm, pod: DetailedPod) -> bool:
    return _covers_namespace(term, pod) and matches(term.selector, pod.labels)
