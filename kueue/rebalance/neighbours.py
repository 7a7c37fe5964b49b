"""Pod affinity, anti-affinity and topology spread, kept up to date as the plan moves pods."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from .constraints import Term
from .records import Node, Pod
from .selectors import SelectorIndex, matches


def _in_scope(term: Term, pod: Pod) -> bool:
    return term.namespaces is None or pod.namespace in term.namespaces


def _selects(term: Term, pod: Pod) -> bool:
    return _in_scope(term, pod) and matches(term.pods, pod.labels)


class Neighbours:
    def __init__(self, nodes: Mapping[str, Node], pods: Sequence[Pod]) -> None:
        self._nodes, self._pods = nodes, pods
        self._moved: dict[str, str] = {}
        self._domains: dict[Term, dict[str, str]] = {}
        # Per domain: the pods that a term selects, counted when first asked for, and the pods that repel by it.
        self._selected: dict[Term, Counter[str]] = {}
        self._repelling: dict[Term, Counter[str]] = {}
        self._selected_index: SelectorIndex[Term] = SelectorIndex()
        self._repelling_index: SelectorIndex[Term] = SelectorIndex()
        for pod in pods:
            for term in pod.constraints.apart:
                if term not in self._repelling:
                    self._repelling[term] = Counter()
                    self._repelling_index.add(term.pods, term)
                self._count(self._repelling, term, pod.node, 1)

    def move(self, pod: Pod, node: str) -> None:
        changes = ((self._moved.get(pod.uid, pod.node), -1), (node, 1))
        self._moved[pod.uid] = node
        selecting = [term for term in self._selected_index.selecting(pod.labels) if _in_scope(term, pod)]
        for counts, terms in ((self._selected, selecting), (self._repelling, pod.constraints.apart)):
            for term in terms:
                for where, change in changes:
                    self._count(counts, term, where, change)

    def welcome(self, pod: Pod) -> list[Callable[[str], bool]]:
        """Tests that a node's name must all pass to take a pod that has not moved yet. Good until the next move."""
        near, apart = pod.constraints.near, pod.constraints.apart
        tests = [self._within(term, self._others(term, pod), 0, 0, unlabelled=True) for term in apart]
        for term in self._repelling_index.selecting(pod.labels):
            if _in_scope(term, pod):
                others = self._without(self._repelling[term], term, pod, term in apart)
                tests.append(self._within(term, others, 0, 0, unlabelled=True))
        for term in near:
            others = self._others(term, pod)
            first_of_its_kind = _selects(term, pod) and not any(others.values())
            tests.append(self._within(term, others, 0 if first_of_its_kind else 1, len(self._pods)))
        for spread in pod.constraints.spread:
            term = spread.among(pod.labels)
            others, domains = self._others(term, pod), set(self._domain_of(term).values())
            fewest = min(others[domain] for domain in domains) if len(domains) >= spread.min_domains else 0
            tests.append(self._within(term, others, 0, fewest + spread.max_skew - _selects(term, pod)))
        return tests

    def _within(
        self, term: Term, counts: Counter[str], low: int, high: int, unlabelled: bool = False
    ) -> Callable[[str], bool]:
        domains = self._domain_of(term)
        return lambda node: low <= counts[domains[node]] <= high if node in domains else unlabelled

    def _others(self, term: Term, pod: Pod) -> Counter[str]:
        if term not in self._selected:
            self._selected[term] = Counter()
            self._selected_index.add(term.pods, term)
            for other in self._likely(term):
                if _selects(term, other):
                    self._count(self._selected, term, self._moved.get(other.uid, other.node), 1)
        return self._without(self._selected[term], term, pod, _selects(term, pod))

    def _without(self, counts: Counter[str], term: Term, pod: Pod, counted: bool) -> Counter[str]:
        if counted and (domain := self._domain_of(term).get(pod.node)) is not None:
            counts = counts.copy()
            counts[domain] -= 1
        return counts

    def _count(self, counts: dict[Term, Counter[str]], term: Term, node: str, change: int) -> None:
        if (domain := self._domain_of(term).get(node)) is not None:
            counts[term][domain] += change

    def _domain_of(self, term: Term) -> dict[str, str]:
        """By node name."""
        key = Term((), None, term.topology, term.nodes)
        if key not in self._domains:
            self._domains[key] = {
                name: node.labels[term.topology]
                for name, node in self._nodes.items()
                if term.topology in node.labels and (term.nodes is None or term.nodes.allow(node.labels, node.taints))
            }
        return self._domains[key]

    def _likely(self, term: Term) -> Iterable[Pod]:
        """The pods that meet the term's narrowest requirement."""
        lists = [[self._by_label.get((r.key, v), ()) for v in set(r.values)] for r in term.pods if r.operator == 'In']
        narrowest = min(lists, key=lambda parts: sum(map(len, parts)), default=[self._pods])
        return (pod for part in narrowest for pod in part)

    @cached_property
    def _by_label(self) -> Mapping[tuple[str, str], Sequence[Pod]]:
        found = defaultdict(list)
        for pod in self._pods:
            for label in pod.labels.items():
                found[label].append(pod)
        return found
