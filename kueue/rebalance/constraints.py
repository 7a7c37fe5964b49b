"""The hard scheduling constraints of a pod, as hashable values that replicas share."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import orjson

from ..kube.client import Json
from .selectors import Labels, Requirement, Selector, matches, selector

NODE_NAME = '.name'  # stands for the field metadata.name among a node's labels; no real label can be called so
_REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution'
_FIELDS = ('nodeSelector', 'affinity', 'tolerations', 'topologySpreadConstraints')

Alternatives = tuple[Selector, ...]


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


class Toleration(NamedTuple):
    key: str = ''
    operator: str = ''
    value: str = ''
    effect: str = ''

    def covers(self, taint: Taint) -> bool:
        value_fits = self.operator == 'Exists' or (self.operator in ('', 'Equal') and self.value == taint.value)
        return value_fits and self.key in ('', taint.key) and self.effect in ('', taint.effect)


class NodeRules(NamedTuple):
    required: tuple[Alternatives, ...] = ()
    tolerations: tuple[Toleration, ...] = (Toleration(operator='Exists'),)

    def allow(self, labels: Labels, taints: tuple[Taint, ...]) -> bool:
        for alternatives in self.required:
            if not any(matches(alternative, labels) for alternative in alternatives):
                return False
        return not taints or all(any(t.covers(taint) for t in self.tolerations) for taint in taints)


class Term(NamedTuple):
    """Some pods, counted by the `topology` label of their nodes."""

    pods: Selector
    namespaces: tuple[str, ...] | None  # None is all of them
    topology: str
    nodes: NodeRules | None = None


class Spread(NamedTuple):
    term: Term
    max_skew: int
    min_domains: int
    label_keys: tuple[str, ...]

    def among(self, labels: Labels) -> Term:
        """The term for a pod with these labels."""
        same = tuple(Requirement(key, 'In', (labels[key],)) for key in self.label_keys if key in labels)
        return self.term._replace(pods=self.term.pods + same)


class Constraints(NamedTuple):
    nodes: NodeRules
    near: tuple[Term, ...]
    apart: tuple[Term, ...]
    spread: tuple[Spread, ...]


def node_alternatives(required: Json) -> Alternatives:
    """Of a NodeSelector, whose empty terms match no node."""
    terms = (
        selector(term) + tuple(Requirement(NODE_NAME, f['operator'], tuple(f['values'])) for f in fields)
        for term in required.get('nodeSelectorTerms') or ()
        for fields in [term.get('matchFields') or ()]
    )
    return tuple(filter(None, terms))


def constraints(namespace: str, spec: Json) -> Constraints:
    return _parse(namespace, orjson.dumps([spec.get(field) for field in _FIELDS]))


@lru_cache(maxsize=1 << 15)
def _parse(namespace: str, fields: bytes) -> Constraints:
    node_selector, affinity, tolerations, spread = (field or {} for field in orjson.loads(fields))
    near, apart, node_affinity = (
        (affinity.get(kind) or {}).get(_REQUIRED) or {} for kind in ('podAffinity', 'podAntiAffinity', 'nodeAffinity')
    )
    required: list[Alternatives] = [(selector({'matchLabels': node_selector}),)] if node_selector else []
    if node_affinity:
        required.append(node_alternatives(node_affinity))
    nodes = NodeRules(
        tuple(required), tuple(Toleration(*(t.get(field, '') for field in Toleration._fields)) for t in tolerations)
    )
    return Constraints(
        nodes,
        tuple(_term(namespace, raw, unsure=tuple(raw.get('namespaces') or ())) for raw in near),
        tuple(_term(namespace, raw, unsure=None) for raw in apart),
        tuple(_spread(namespace, spread, nodes)),
    )


def _term(namespace: str, raw: Json, unsure: tuple[str, ...] | None) -> Term:
    """Namespaces' labels are not read. Where a term selects by them, `unsure` is the reading that moves less."""
    namespaces: tuple[str, ...] | None = tuple(raw.get('namespaces') or (namespace,))
    if (chosen := raw.get('namespaceSelector')) is not None:
        namespaces = unsure if selector(chosen) else None
    return Term(selector(raw.get('labelSelector')), namespaces, raw['topologyKey'])


def _spread(namespace: str, raws: Iterable[Json], nodes: NodeRules) -> Iterator[Spread]:
    for raw in raws:
        if raw.get('whenUnsatisfiable') != 'ScheduleAnyway':
            counted = NodeRules(() if raw.get('nodeAffinityPolicy') == 'Ignore' else nodes.required)
            if raw.get('nodeTaintsPolicy') == 'Honor':
                counted = counted._replace(tolerations=nodes.tolerations)
            term = Term(selector(raw.get('labelSelector')), (namespace,), raw['topologyKey'], counted)
            yield Spread(term, raw['maxSkew'], raw.get('minDomains') or 1, tuple(raw.get('matchLabelKeys') or ()))
