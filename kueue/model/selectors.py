"""Label selectors, taints and tolerations, as hashable values, and the rules by which they match."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

Labels = Mapping[str, str]

# Among a node's labels, this key stands for the field metadata.name. No real label can be called so.
NODE_NAME = '.name'


class Requirement(NamedTuple):
    """One term of a label selector. `operator` is spelled as in Kubernetes."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case 'In':
                return value in self.values
            case 'NotIn':
                return value not in self.values
            case 'Exists':
                return value is not None
            case 'DoesNotExist':
                return value is None
        return bool(self.values) and _compares(value, self.operator, self.values[0])


# A selector matches when all of its requirements hold, so the empty one matches everything.
Selector = tuple[Requirement, ...]
# Alternatives match when any one of their selectors does.
Alternatives = tuple[Selector, ...]

NOTHING: Selector = (Requirement('', 'In'),)


def matches(selector: Selector, labels: Labels) -> bool:
    return all(requirement.holds(labels) for requirement in selector)


class Taint(NamedTuple):
    """A taint of a node or a ResourceFlavor."""

    key: str
    value: str = ''
    effect: str = 'NoSchedule'


class Toleration(NamedTuple):
    """A toleration of a pod or a ResourceFlavor. As in Kubernetes, an empty key or effect matches any."""

    key: str = ''
    operator: str = ''
    value: str = ''
    effect: str = ''

    def covers(self, taint: Taint) -> bool:
        if self.key not in ('', taint.key) or self.effect not in ('', taint.effect):
            return False
        if self.operator in ('', 'Equal'):
            return self.value == taint.value
        return self.operator == 'Exists' or _compares(taint.value, self.operator, self.value)


class NodeRules(NamedTuple):
    """The nodes that a pod may run on: its node selector, its required node affinity and its tolerations.

    Every entry of `required` must match. The default has no requirement and tolerates no taint.
    """

    required: tuple[Alternatives, ...] = ()
    tolerations: tuple[Toleration, ...] = ()

    def allow(self, labels: Labels, taints: Iterable[Taint]) -> bool:
        return self.select(labels) and self.untolerated(taints) is None

    def select(self, labels: Labels) -> bool:
        return all(any(matches(selector, labels) for selector in alternatives) for alternatives in self.required)

    def untolerated(self, taints: Iterable[Taint]) -> Taint | None:
        """Return the first of the taints that keeps the pod away."""
        for taint in taints:
            if not any(toleration.covers(taint) for toleration in self.tolerations):
                return taint
        return None

    def tolerating(self, tolerations: tuple[Toleration, ...]) -> 'NodeRules':
        """Return these rules with more tolerations."""
        return NodeRules(self.required, self.tolerations + tolerations)


def _compares(value: str | None, operator: str, bound: str) -> bool:
    """Apply Gt or Lt. Whatever is not a whole number fails both."""
    try:
        difference = int(value or '') - int(bound)
    except ValueError:
        return False
    return (operator == 'Gt' and difference > 0) or (operator == 'Lt' and difference < 0)
