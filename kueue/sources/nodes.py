"""Decoders for nodes and pods, and the reader that adds up what pods take on each node."""

from collections import defaultdict
from collections.abc import Mapping
from sys import intern

from ..kube.client import Client, Json, path_of
from ..kube.listing import RepeatedList, read_list
from ..model.amounts import MILLI, summed
from ..model.nodes import PODS, DeviceHolder, Node, Nodes, Pod, is_device
from ..model.selectors import NODE_NAME
from .pod_requests import pod_requests
from .pod_trimming import trim_pod
from .quantity import decode_resource_list
from .selectors import decode_taints

RUNNING_PODS = {'fieldSelector': 'spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed'}

_TOPOLOGY_ANNOTATIONS = frozenset(
    f'kueue.x-k8s.io/podset-{name}'
    for name in (
        'required-topology',
        'preferred-topology',
        'unconstrained-topology',
        'slice-required-topology',
        'slice-required-topology-constraints',
    )
)
# Early releases mark a pod that they place with this label, also when it has none of the annotations.
_TOPOLOGY_LABEL = 'kueue.x-k8s.io/tas'


def decode_node(raw: Json) -> Node:
    metadata, spec, status = raw['metadata'], raw.get('spec') or {}, raw.get('status') or {}
    # Nodes have dozens of labels, and mostly the same ones.
    labels = {intern(key): intern(value) for key, value in (metadata.get('labels') or {}).items()}
    labels[NODE_NAME] = name = intern(metadata['name'])
    return Node(
        name=name,
        labels=labels,
        allocatable=decode_resource_list(status.get('allocatable') or status.get('capacity')),
        taints=decode_taints(spec.get('taints')),
        ready=any(c['type'] == 'Ready' and c['status'] == 'True' for c in status.get('conditions') or ()),
        cordoned=bool(spec.get('unschedulable')),
        terminating='deletionTimestamp' in metadata,
        uid=metadata.get('uid', ''),
        capacity=decode_resource_list(status.get('capacity') or status.get('allocatable')),
        addresses=tuple(entry['address'] for entry in status.get('addresses') or ()),
        soft_taints=decode_taints(spec.get('taints'), soft=True),
    )


def decode_pod(raw: Json) -> Pod:
    metadata, spec = raw['metadata'], raw['spec']
    labels = metadata.get('labels') or {}
    return Pod(
        metadata['namespace'],
        metadata['name'],
        metadata.get('uid', ''),
        spec.get('nodeName') or None,
        pod_requests(spec),
        labels,
        spec.get('priority') or 0,
        (raw.get('status') or {}).get('phase') in ('Succeeded', 'Failed'),
        'deletionTimestamp' in metadata,
        _TOPOLOGY_LABEL in labels or not _TOPOLOGY_ANNOTATIONS.isdisjoint(metadata.get('annotations') or ()),
    )


class NodeReader:
    """Reads all nodes and pods, and keeps only each node's totals of the pods. One thread uses it at a time.

    With `name_device_holders`, it also keeps the names of the pods that hold devices outside Kueue's placement.
    """

    def __init__(self, client: Client, name_device_holders: bool = False) -> None:
        self._client = client
        self._name_device_holders = name_device_holders
        self._nodes = RepeatedList(client, decode_node)

    def read(self) -> Nodes:
        """Raises an ApiError if either list fails, since free capacity would be wrong without the other."""
        nodes = {node.name: node for node in self._nodes.read(path_of('v1', 'nodes')).items}
        use: dict[str, defaultdict[str, int]] = {name: defaultdict(int) for name in nodes}
        holders: defaultdict[str, list[DeviceHolder]] = defaultdict(list)
        pods = read_list(self._client, path_of('v1', 'pods'), self._room, RUNNING_PODS, trim=trim_pod)
        for node, requests, holder in pods.items:
            if node in nodes:
                total = use[node]
                total[PODS] += MILLI
                for resource, amount in requests.items():
                    total[resource] += amount
                if holder:
                    holders[node].append(holder)
        return Nodes(nodes, {name: dict(total) for name, total in use.items()}, dict(holders))

    def _room(self, raw: Json) -> tuple[str, Mapping[str, int], DeviceHolder | None]:
        """Return the node on which the pod takes room outside Kueue's placement, or '', and how much it takes."""
        pod = decode_pod(raw)
        if pod.ended or pod.topology_aware or pod.node is None:
            return '', pod.requests, None
        holder = None
        if self._name_device_holders and any(map(is_device, pod.requests)):
            devices = summed((name, None, amount) for name, amount in pod.requests.items() if is_device(name))
            holder = DeviceHolder(pod.namespace, pod.name, devices)
        return intern(pod.node), pod.requests, holder
