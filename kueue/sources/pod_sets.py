"""Decoders for a Workload's pod sets and their assignments.

They run for every Workload, and jobs come in few shapes. So each picks out the fields that matter, serialises them
as a key, and builds a record only for a key that is new. A pod's environment is never part of a key.
"""

from collections.abc import Iterator
from functools import lru_cache
from sys import intern

import orjson

from ..kube.client import Json
from ..model.amounts import summed
from ..model.pod_sets import DomainCount, PodSet, PodSetAssignment, SliceConstraint, TopologyMode, TopologyRequest
from ..model.selectors import NodeRules
from .fields import int32
from .pod_requests import pod_resources, resource_fields
from .quantity import decode_resource_list
from .selectors import decode_node_rules

_NO_NODE_RULES = NodeRules()
_MOST_DOMAINS = 100_000  # Far more than a cluster has nodes.


def decode_pod_sets(spec: Json, status: Json | None = None) -> tuple[PodSet, ...]:
    """Decode a Workload's pod sets. Its `status` adds the pods that were reclaimed, and what Kueue charges."""
    pod_sets = tuple([_pod_set_of(raw) for raw in spec['podSets']])
    if status and ('resourceRequests' in status or 'reclaimablePods' in status):
        return _with_status(pod_sets, orjson.dumps((status.get('resourceRequests'), status.get('reclaimablePods'))))
    return _shared(pod_sets)


def decode_assignments(admission: Json) -> tuple[PodSetAssignment, ...]:
    """Decode `status.admission`, in either API version."""
    return _assignments(orjson.dumps(admission.get('podSetAssignments') or ()))


def _pod_set_of(raw: Json) -> PodSet:
    pod = raw['template'].get('spec') or {}
    constrained = 'nodeSelector' in pod or 'tolerations' in pod or 'affinity' in pod
    fields = (
        raw.get('name'),
        raw.get('count'),
        raw.get('minCount'),
        raw.get('topologyRequest'),
        pod.get('resourceClaims'),
    )
    return _pod_set(
        orjson.dumps(fields), resource_fields(pod), decode_node_rules(pod) if constrained else _NO_NODE_RULES
    )


@lru_cache(maxsize=4096)
def _pod_set(fields: bytes, resources: bytes, node_rules: NodeRules) -> PodSet:
    name, count, min_count, topology, claims = orjson.loads(fields)
    requests, over_limit = pod_resources(resources)
    return PodSet(
        name=intern(name or 'main'),
        count=1 if count is None else max(int32(count), 0),
        requests=summed((resource, None, amount) for resource, amount in requests.items()),
        min_count=None if min_count is None else int32(min_count),
        node_rules=node_rules,
        topology=_topology_request(topology or {}),
        group=intern((topology or {}).get('podSetGroupName') or '') or None,
        claims=tuple(
            intern(c.get('resourceClaimTemplateName') or c.get('resourceClaimName') or '') for c in claims or ()
        ),
        over_limit=over_limit,
    )


@lru_cache(maxsize=4096)
def _shared(pod_sets: tuple[PodSet, ...]) -> tuple[PodSet, ...]:
    """Return the first tuple that was equal to this one."""
    return pod_sets


@lru_cache(maxsize=4096)
def _with_status(pod_sets: tuple[PodSet, ...], fields: bytes) -> tuple[PodSet, ...]:
    requests, reclaimable = orjson.loads(fields)
    totals = {entry.get('name', 'main'): decode_resource_list(entry.get('resources')) for entry in requests or ()}
    reclaimed = {entry['name']: int32(entry['count']) for entry in reclaimable or ()}
    result = []
    for written in pod_sets:
        pod_set = written._replace(reclaimed=reclaimed.get(written.name, 0))
        if pod_set.name in totals and pod_set.needed:
            each = ((resource, None, total // pod_set.needed) for resource, total in totals[pod_set.name].items())
            pod_set = pod_set._replace(charged=summed(each))
        result.append(pod_set)
    return tuple(result)


def _topology_request(raw: Json) -> TopologyRequest | None:
    """Return None for a request that only names index labels or a group, since that asks for no placement."""
    layers = raw.get('podsetSliceRequiredTopologyConstraints') or ()
    slices = tuple(SliceConstraint(intern(layer['topology']), int32(layer['size'])) for layer in layers)
    if not slices and raw.get('podSetSliceRequiredTopology'):
        slices = (SliceConstraint(intern(raw['podSetSliceRequiredTopology']), int32(raw.get('podSetSliceSize') or 0)),)
    for mode in (TopologyMode.REQUIRED, TopologyMode.PREFERRED):
        if raw.get(mode):
            return TopologyRequest(mode, intern(raw[mode]), slices)
    return TopologyRequest(slices=slices) if slices or raw.get('unconstrained') is not None else None


@lru_cache(maxsize=1024)
def _assignments(fields: bytes) -> tuple[PodSetAssignment, ...]:
    return tuple(map(_assignment, orjson.loads(fields)))


def _assignment(raw: Json) -> PodSetAssignment:
    flavors, topology, count = raw.get('flavors') or {}, raw.get('topologyAssignment') or {}, raw.get('count')
    usage = decode_resource_list(raw.get('resourceUsage'))
    return PodSetAssignment(
        name=intern(raw.get('name', 'main')),
        count=None if count is None else int32(count),
        usage=summed((resource, flavors.get(resource), total) for resource, total in usage.items()),
        levels=tuple(map(intern, topology.get('levels') or ())),
        domains=tuple(_domains(topology)),
        placement_delayed=raw.get('delayedTopologyRequest') == 'Pending',
    )


def _domains(topology: Json) -> Iterator[DomainCount]:
    """v1beta1 lists the domains. v1beta2 compresses them into slices, which have nothing to do with a pod set's."""
    for domain in topology.get('domains') or ():
        yield DomainCount(tuple(map(intern, domain['values'])), int32(domain['count']))
    for part in topology.get('slices') or ():
        counts = part['podCounts']
        if part['domainCount'] > _MOST_DOMAINS:
            raise ValueError('A slice of a topology assignment has too many domains')
        for index in range(part['domainCount']):
            pods = counts['universal'] if 'universal' in counts else counts['individual'][index]
            yield DomainCount(tuple([_level_value(level, index) for level in part['valuesPerLevel']]), int32(pods))


def _level_value(level: Json, index: int) -> str:
    if 'universal' in level:
        return intern(level['universal'])
    values = level['individual']
    return intern(values.get('prefix', '') + values['roots'][index] + values.get('suffix', ''))
