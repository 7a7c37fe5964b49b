"""Decoders for label selectors, node affinity, taints and tolerations."""

from collections.abc import Iterable
from functools import lru_cache
from sys import intern

import orjson

from ..kube.client import Json
from ..model.selectors import NODE_NAME, NOTHING, Alternatives, NodeRules, Requirement, Selector, Taint, Toleration

REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution'


def decode_selector(raw: Json | None) -> Selector:
    """Decode a LabelSelector. An absent one selects nothing, and an empty one everything."""
    if raw is None:
        return NOTHING
    labels = sorted((raw.get('matchLabels') or {}).items())
    return (
        *(Requirement(intern(key), 'In', (intern(value),)) for key, value in labels),
        *(_requirement(term['key'], term) for term in raw.get('matchExpressions') or ()),
    )


def decode_node_alternatives(node_selector: Json) -> Alternatives:
    """Decode a NodeSelector, in which an empty term matches no node."""
    terms = (
        decode_selector(term) + tuple(_requirement(NODE_NAME, field) for field in term.get('matchFields') or ())
        for term in node_selector.get('nodeSelectorTerms') or ()
    )
    return tuple(filter(None, terms))


def decode_taints(raws: Iterable[Json] | None, soft: bool = False) -> tuple[Taint, ...]:
    """Decode the taints that keep pods away, or with `soft` those that only discourage them."""
    return tuple(
        Taint(raw['key'], raw.get('value') or '', raw['effect'])
        for raw in raws or ()
        if (raw['effect'] == 'PreferNoSchedule') == soft
    )


def decode_tolerations(raws: Iterable[Json] | None) -> tuple[Toleration, ...]:
    return tuple(Toleration(*(intern(raw.get(name) or '') for name in Toleration._fields)) for raw in raws or ())


def decode_node_rules(pod_spec: Json) -> NodeRules:
    """Decode where a pod may run. Equal pods share the result."""
    affinity = pod_spec.get('affinity')
    required = affinity and (affinity.get('nodeAffinity') or {}).get(REQUIRED)
    return _node_rules(orjson.dumps((pod_spec.get('nodeSelector'), required, pod_spec.get('tolerations'))))


@lru_cache(maxsize=4096)
def _node_rules(fields: bytes) -> NodeRules:
    node_selector, affinity, tolerations = orjson.loads(fields)
    required: list[Alternatives] = []
    if node_selector:
        required.append((decode_selector({'matchLabels': node_selector}),))
    if affinity:
        required.append(decode_node_alternatives(affinity))
    return NodeRules(tuple(required), decode_tolerations(tolerations))


def _requirement(key: str, term: Json) -> Requirement:
    return Requirement(intern(key), intern(term['operator']), tuple(map(intern, term.get('values') or ())))
