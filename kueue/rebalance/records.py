"""Nodes, pods, budgets and volumes as small records. Raw objects, and the secrets in them, end here."""

from typing import NamedTuple

from ..kube.client import Json
from ..sources.pod_requests import pod_requests
from ..sources.quantity import milli
from .constraints import NODE_NAME, Alternatives, Constraints, Taint, constraints, node_alternatives
from .policy import Load
from .selectors import Labels, Selector, selector

# Kinds that make a new pod when one is evicted, and lose nothing else by it.
REPLACING_KINDS = frozenset(('ReplicaSet', 'Deployment', 'ReplicationController', 'StatefulSet', 'Job'))
_USED_ANNOTATIONS = (
    'kueue.x-k8s.io/',
    'kubernetes.io/config.',
    'batch.kubernetes.io/',
    'scheduling.k8s.io/',
    'descheduler.alpha.kubernetes.io/',
    'cluster-autoscaler.kubernetes.io/',
    'karpenter.sh/',
)


class Node(NamedTuple):
    name: str
    uid: str
    labels: Labels
    addresses: tuple[str, ...]
    capacity: Load  # cores and bytes
    allocatable: dict[str, int]
    taints: tuple[Taint, ...]
    ready: bool
    schedulable: bool

    def percent(self, usage: Load) -> Load:
        return Load(100 * usage.cpu / self.capacity.cpu, 100 * usage.memory / self.capacity.memory)


def node_record(raw: Json) -> Node:
    metadata, spec, status = raw['metadata'], raw.get('spec') or {}, raw.get('status') or {}
    capacity = status.get('capacity') or status.get('allocatable') or {}
    return Node(
        metadata['name'],
        metadata['uid'],
        (metadata.get('labels') or {}) | {NODE_NAME: metadata['name']},
        tuple(entry['address'] for entry in status.get('addresses') or ()),
        Load(*(milli(capacity.get(resource, 0)) / 1000 for resource in Load._fields)),
        {resource: milli(amount) for resource, amount in (status.get('allocatable') or capacity).items()},
        tuple(
            Taint(taint['key'], taint.get('value', ''), taint['effect'])
            for taint in spec.get('taints') or ()
            if taint['effect'] != 'PreferNoSchedule'
        ),
        all(c['status'] == 'True' for c in status.get('conditions') or () if c['type'] == 'Ready'),
        not (spec.get('unschedulable') or metadata.get('deletionTimestamp')),
    )


class Owner(NamedTuple):
    kind: str
    name: str
    uid: str


def owner_of(metadata: Json) -> Owner | None:
    """The controller. Other owners only tie the object's lifetime to theirs, unless their kind says more."""
    found = None
    for reference in metadata.get('ownerReferences') or ():
        kind = reference['kind']
        if kind in ('DaemonSet', 'Node'):
            return Owner(kind, reference['name'], reference['uid'])
        if reference.get('controller') or (not found and kind in REPLACING_KINDS):
            found = Owner(kind, reference['name'], reference['uid'])
    return found


class Pod(NamedTuple):
    namespace: str
    name: str
    uid: str
    node: str
    labels: Labels
    annotations: Labels
    owner: Owner | None
    priority: int
    priority_class: str
    requests: dict[str, int]
    host_ports: tuple[tuple[str, int], ...]
    constraints: Constraints
    local_storage: bool
    claims: tuple[str, ...]
    claims_devices: bool
    terminating: bool
    started: str

    @property
    def work(self) -> str:
        """What stays the same when the pod is replaced."""
        return '/'.join((self.namespace, *(self.owner or (self.uid,))))


def pod_record(raw: Json) -> Pod:
    metadata, spec = raw['metadata'], raw['spec']
    local_storage, claims = False, []
    for volume in spec.get('volumes') or ():
        if 'persistentVolumeClaim' in volume:
            claims.append(volume['persistentVolumeClaim']['claimName'])
        elif 'ephemeral' in volume:  # a claim, and one whose data goes with the pod
            claims.append(f'{metadata["name"]}-{volume["name"]}')
            local_storage = True
        elif 'emptyDir' in volume or 'hostPath' in volume:
            local_storage = True
    return Pod(
        metadata['namespace'],
        metadata['name'],
        metadata['uid'],
        spec['nodeName'],
        metadata.get('labels') or {},
        {key: value for key, value in (metadata.get('annotations') or {}).items() if key.startswith(_USED_ANNOTATIONS)},
        owner_of(metadata),
        spec.get('priority') or 0,
        spec.get('priorityClassName', ''),
        pod_requests(spec),
        tuple(
            (port.get('protocol', 'TCP'), port['hostPort'])
            for container in (*spec['containers'], *(spec.get('initContainers') or ()))
            for port in container.get('ports') or ()
            if port.get('hostPort')
        ),
        constraints(metadata['namespace'], spec),
        local_storage,
        tuple(claims),
        bool(spec.get('resourceClaims')),
        'deletionTimestamp' in metadata,
        (raw.get('status') or {}).get('startTime') or metadata['creationTimestamp'],
    )


class Budget(NamedTuple):
    namespace: str
    name: str
    pods: Selector
    allowed: int


def budget_record(raw: Json) -> Budget:
    metadata, status = raw['metadata'], raw.get('status') or {}
    current = status.get('observedGeneration', 0) >= metadata.get('generation', 0)
    allowed = status.get('disruptionsAllowed', 0) if current else 0
    return Budget(metadata['namespace'], metadata['name'], selector((raw.get('spec') or {}).get('selector')), allowed)


class Volume(NamedTuple):
    claim: tuple[str, str]  # namespace and name
    nodes: Alternatives
    one_node_at_a_time: bool


def volume_record(raw: Json) -> Volume:
    spec = raw['spec']
    claim, required = spec.get('claimRef') or {}, (spec.get('nodeAffinity') or {}).get('required')
    return Volume(
        (claim.get('namespace', ''), claim.get('name', '')),
        node_alternatives(required) if required else ((),),
        not {'ReadWriteMany', 'ReadOnlyMany'}.intersection(spec.get('accessModes') or ()),
    )
