"""The domains into which a topology divides a flavor's nodes: all that does not change as jobs come and go."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from ...model.nodes import HOSTNAME, Node, Nodes
from ...model.queues import ResourceFlavor
from ...model.selectors import NodeRules

# What a topology assignment calls a lowest domain: a hostname, or else the flavor and the value at each level.
# Flavors that share nodes thus share what is placed on them.
LeafKey = tuple[str, ...]


def leaf_key(flavor: str, levels: tuple[str, ...], values: tuple[str, ...]) -> LeafKey:
    return values[-1:] if levels[-1] == HOSTNAME else (flavor, *values)


class UnusableReason(StrEnum):
    """Why Kueue places no pod on a node. A pod that tolerates a node's taints can use it."""

    NOT_READY = 'not_ready'
    CORDONED = 'cordoned'
    MISSING_LABEL = 'missing_label'
    TAINTED = 'tainted'


@dataclass(slots=True, eq=False)
class Domain:
    """The nodes that share their label values down to one level. The root has no values, and holds them all.

    Only a lowest domain has `nodes`, a `key` and a `capacity`. The capacity is that of its usable nodes, less what
    pods that Kueue did not place take there.
    """

    index: int
    values: tuple[str, ...]
    parent: 'Domain | None'
    children: list['Domain'] = field(default_factory=list)
    key: LeafKey = ()
    nodes: list[Node] = field(default_factory=list)
    usable_nodes: list[Node] = field(default_factory=list)
    capacity: dict[str, int] = field(default_factory=dict)

    def leaves(self) -> Iterator['Domain']:
        if self.nodes:
            yield self
        for child in self.children:
            yield from child.leaves()


class FlavorDomains:
    """The tree of one flavor's domains, sorted by their values. It does not change once it is built.

    `ideal` counts every node as usable and as free of pods that Kueue did not place.
    """

    def __init__(self, flavor: ResourceFlavor, levels: tuple[str, ...], nodes: Nodes, ideal: bool) -> None:
        self.flavor, self.levels = flavor.name, levels
        self.root = Domain(0, (), None)
        self.size = 1
        self.by_depth: list[list[Domain]] = [[self.root], *([] for _ in levels)]
        self.unlabelled: list[Node] = []  # They belong to the flavor, but lack the label of some level.

        labelled: list[tuple[tuple[str, ...], str, Node]] = []
        for node in nodes.nodes.values():
            if flavor.node_labels.items() <= node.labels.items():
                try:
                    labelled.append((tuple([node.labels[level] for level in levels]), node.name, node))
                except KeyError:
                    self.unlabelled.append(node)
        for values, _, node in sorted(labelled):
            leaf = self._leaf(values)
            leaf.nodes.append(node)
            if ideal or (node.ready and not node.cordoned):
                leaf.usable_nodes.append(node)
                other_use = {} if ideal else nodes.other_use.get(node.name, {})
                for resource, amount in node.allocatable.items():
                    leaf.capacity[resource] = leaf.capacity.get(resource, 0) + amount - other_use.get(resource, 0)
        self.leaves = {leaf.key: leaf for leaf in self.by_depth[-1]}
        self._eligible: dict[NodeRules, frozenset[Domain]] = {}

    @property
    def ends_at_nodes(self) -> bool:
        """Whether each lowest domain is one node. Only then does Kueue apply taints, selectors and affinity."""
        return self.levels[-1] == HOSTNAME

    def depth(self, level: str | None) -> int:
        """The number of values that name a domain of this level. None stands for the root."""
        return 0 if level is None else self.levels.index(level) + 1

    def eligible(self, rules: NodeRules) -> frozenset[Domain]:
        """The lowest domains in which Kueue would place a pod with these rules."""
        if rules not in self._eligible:
            leaves = [leaf for leaf in self.by_depth[-1] if leaf.usable_nodes]
            if self.ends_at_nodes:
                leaves = [
                    leaf for leaf in leaves if rules.allow(leaf.usable_nodes[0].labels, leaf.usable_nodes[0].taints)
                ]
            self._eligible[rules] = frozenset(leaves)
        return self._eligible[rules]

    def _leaf(self, values: tuple[str, ...]) -> Domain:
        """Find or add a lowest domain. Values come sorted, so one that exists is the last of its parent's children."""
        domain = self.root
        for depth in range(1, len(values) + 1):
            if not domain.children or domain.children[-1].values != values[:depth]:
                domain.children.append(Domain(self.size, values[:depth], domain))
                self.by_depth[depth].append(domain.children[-1])
                self.size += 1
            domain = domain.children[-1]
        domain.key = leaf_key(self.flavor, self.levels, values)
        return domain


def flavor_domains(flavor: ResourceFlavor, levels: tuple[str, ...], nodes: Nodes, ideal: bool = False) -> FlavorDomains:
    """Return the flavor's domains. They are built once for each reading of the nodes."""
    question = FlavorDomains, flavor.name, tuple(flavor.node_labels.items()), levels, ideal
    return nodes.memo.get(question, lambda: FlavorDomains(flavor, levels, nodes, ideal))
