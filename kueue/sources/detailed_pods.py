"""Decoders for the fields of pods and nodes that only the rebalancer reads. They build on those in nodes.py."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from sys import intern

import orjson

from ..kube.client import Json
from ..model.amounts import MILLI
from ..model.detailed_pods import (
    DEFAULT_SCHEDULER,
    REPLACING_KINDS,
    Controller,
    DetailedPod,
    PodTerm,
    SchedulingRules,
    SpreadConstraint,
)
from ..model.selectors import NodeRules, Toleration
from .fields import unix_seconds
from .nodes import decode_pod
from .selectors import REQUIRED, decode_node_alternatives, decode_node_rules, decode_selector

_PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution'
_RULE_FIELDS = ('nodeSelector', 'affinity', 'tolerations', 'topologySpreadConstraints', 'schedulerName')
_DEFAULT_GRACE_SECONDS = 30
# The scheduler scores a container that requests no CPU or no memory as if it requested this much.
_SCORED_CPU, _SCORED_MEMORY = 100, (200 << 20) * MILLI
_KEPT_ANNOTATIONS = (
    'kueue.x-k8s.io/',
    'kubernetes.io/config.',
    'batch.kubernetes.io/',
    'scheduling.k8s.io/',
    'descheduler.alpha.kubernetes.io/',
    'cluster-autoscaler.kubernetes.io/',
    'karpenter.sh/',
)

# Replicas share one record, which saves both memory and the garbage collector's time.
_shared_controller = lru_cache(maxsize=1 << 15)(Controller)


def decode_controller(metadata: Json) -> Controller | None:
    """Finds the managing owner. Other owners only tie the object's lifetime to theirs, unless their kind says more."""
    found = None
    for reference in metadata.get('ownerReferences') or ():
        kind = reference['kind']
        if kind in ('DaemonSet', 'Node'):
            return _shared_controller(kind, reference['name'], reference['uid'])
        if reference.get('controller') or (not found and kind in REPLACING_KINDS):
            found = _shared_controller(kind, reference['name'], reference['uid'])
    return found


def decode_detailed_pod(raw: Json) -> DetailedPod:
    """Runs for each of 150,000 pods, which is why it goes over each list only once."""
    pod, metadata, spec, status = decode_pod(raw), raw['metadata'], raw['spec'], raw.get('status') or {}

    local_volumes, volume_claims = [], []
    for volume in spec.get('volumes') or ():
        if 'persistentVolumeClaim' in volume:
            volume_claims.append(volume['persistentVolumeClaim']['claimName'])
        elif 'ephemeral' in volume:  # This is a claim, and one whose data goes with the pod.
            volume_claims.append(f'{pod.name}-{volume["name"]}')
            local_volumes.append(volume['name'])
        elif 'emptyDir' in volume or 'hostPath' in volume:
            local_volumes.append(volume['name'])

    images, host_ports = [], []
    totals = pod.requests
    cpu, memory = totals.get('cpu', 0), totals.get('memory', 0)
    containers, init_containers = spec['containers'], spec.get('initContainers')
    for container in init_containers + containers if init_containers else containers:
        images.append(intern(container.get('image') or ''))
        for port in container.get('ports') or ():
            if port.get('hostPort'):
                host_ports.append((port.get('protocol', 'TCP'), port['hostPort']))
        if not init_containers or container in containers or container.get('restartPolicy') == 'Always':
            requested = (container.get('resources') or {}).get('requests') or ()
            cpu += 0 if 'cpu' in requested else _SCORED_CPU
            memory += 0 if 'memory' in requested else _SCORED_MEMORY

    ready = unschedulable = False
    for condition in status.get('conditions') or ():
        if condition['type'] == 'Ready':
            ready = condition['status'] == 'True'
        elif condition.get('reason') == 'Unschedulable':
            unschedulable = True

    annotations = metadata.get('annotations')
    return DetailedPod(
        pod.namespace,
        pod.name,
        pod.uid,
        pod.node or '',
        pod.labels,
        {key: value for key, value in annotations.items() if key.startswith(_KEPT_ANNOTATIONS)} if annotations else {},
        decode_controller(metadata),
        pod.priority,
        spec.get('priorityClassName'),
        pod.requests,
        (cpu, memory),
        tuple(host_ports),
        tuple(images),
        _decode_rules(pod.namespace, orjson.dumps(list(map(spec.get, _RULE_FIELDS)))),
        tuple(local_volumes),
        tuple(volume_claims),
        bool(spec.get('resourceClaims')),
        pod.topology_aware,
        ready,
        unschedulable,
        pod.terminating,
        unix_seconds(status.get('startTime') or metadata['creationTimestamp']),
        int(spec.get('terminationGracePeriodSeconds', _DEFAULT_GRACE_SECONDS)),
    )


def decode_node_images(raw: Json) -> dict[str, int]:
    """The size in bytes of each image that a node holds, under each of the image's names."""
    images = (raw.get('status') or {}).get('images') or ()
    return {intern(name): int(image.get('sizeBytes', 0)) for image in images for name in image.get('names') or ()}


@lru_cache(maxsize=1 << 15)
def _decode_rules(namespace: str, fields: bytes) -> SchedulingRules:
    spec = dict(zip(_RULE_FIELDS, orjson.loads(fields), strict=True))
    nodes = decode_node_rules(spec)
    node_affinity, affinity, anti_affinity = (
        (spec['affinity'] or {}).get(kind) or {} for kind in ('nodeAffinity', 'podAffinity', 'podAntiAffinity')
    )
    constraints = spec['topologySpreadConstraints'] or ()
    preferred = [raw for raw in constraints if raw.get('whenUnsatisfiable') == 'ScheduleAnyway']
    return SchedulingRules(
        nodes=nodes,
        affinity=tuple(_decode_term(namespace, raw, repels=False) for raw in affinity.get(REQUIRED) or ()),
        anti_affinity=tuple(_decode_term(namespace, raw, repels=True) for raw in anti_affinity.get(REQUIRED) or ()),
        spread=tuple(_decode_spread(namespace, (raw for raw in constraints if raw not in preferred), nodes)),
        preferred_nodes=tuple(
            (raw['weight'], selector)
            for raw in node_affinity.get(_PREFERRED) or ()
            for selector in decode_node_alternatives({'nodeSelectorTerms': [raw['preference']]})
        ),
        preferred_pods=tuple(
            (sign * raw['weight'], _decode_term(namespace, raw['podAffinityTerm'], repels=sign < 0))
            for sign, kind in ((1, affinity), (-1, anti_affinity))
            for raw in kind.get(_PREFERRED) or ()
        ),
        preferred_spread=tuple(_decode_spread(namespace, preferred, nodes)),
        scheduler=spec['schedulerName'] or DEFAULT_SCHEDULER,
    )


def _decode_term(namespace: str, raw: Json, repels: bool) -> PodTerm:
    """The labels of namespaces are not read. A term that selects by them gets the reading that allows fewer nodes."""
    named = tuple(raw.get('namespaces') or ())
    namespaces: tuple[str, ...] | None = named or (namespace,)
    if (namespace_selector := raw.get('namespaceSelector')) is not None:
        namespaces = named if decode_selector(namespace_selector) and not repels else None
    return PodTerm(decode_selector(raw.get('labelSelector')), namespaces, raw['topologyKey'])


def _decode_spread(namespace: str, raws: Iterable[Json], nodes: NodeRules) -> Iterator[SpreadConstraint]:
    for raw in raws:
        counted_nodes = NodeRules(
            () if raw.get('nodeAffinityPolicy') == 'Ignore' else nodes.required,
            nodes.tolerations if raw.get('nodeTaintsPolicy') == 'Honor' else (Toleration(operator='Exists'),),
        )
        term = PodTerm(decode_selector(raw.get('labelSelector')), (namespace,), raw['topologyKey'], counted_nodes)
        yield SpreadConstraint(term, raw['maxSkew'], raw.get('minDomains') or 1, tuple(raw.get('matchLabelKeys') or ()))
