"""Small clusters for the admission model's tests, built from records. Amounts are given in whole units."""

from itertools import count

from datadog_checks.kueue.analysis.admission.model import AdmissionModel
from datadog_checks.kueue.model.amounts import MILLI, summed
from datadog_checks.kueue.model.nodes import HOSTNAME, Node, Nodes
from datadog_checks.kueue.model.pod_sets import DomainCount, PodSet, PodSetAssignment, TopologyMode, TopologyRequest
from datadog_checks.kueue.model.queues import (
    ClusterQueue,
    Cohort,
    LocalQueue,
    Queues,
    Quota,
    ResourceFlavor,
    ResourceGroup,
    Topology,
)
from datadog_checks.kueue.model.workload import Workload
from datadog_checks.kueue.state.view import ClusterView

GPU = 'nvidia.com/gpu'
H100 = (GPU, 'h100')
RACK = 'example.com/rack'
NOW = 10_000
RACKS = (Topology('fabric', (RACK, HOSTNAME)), ResourceFlavor('h100', {'pool': 'gpu'}, topology='fabric'))

_serial = count(1)


def quota(nominal, borrow=None, lend=None):
    return Quota(*(None if amount is None else amount * MILLI for amount in (nominal, borrow, lend)))


def queue(name, nominal, cohort=None, used=0, borrow=None, lend=None, flavors=('h100',), **settings):
    """A ClusterQueue with the same GPU quota in each flavor. `used` is what its status says of the first."""
    quotas = {(GPU, flavor): quota(nominal, borrow, lend) for flavor in flavors}
    groups = (ResourceGroup((GPU,), flavors),)
    return ClusterQueue(name, cohort, groups, quotas, {(GPU, flavors[0]): used * MILLI}, **settings)


def cohort(name, nominal=0, parent=None, borrow=None, lend=None):
    return Cohort(name, parent, {H100: quota(nominal, borrow, lend)})


def pods(number, gpus=1, within=None, **fields):
    """A pod set. `within` is the level of a required topology."""
    fields.setdefault('topology', TopologyRequest(TopologyMode.REQUIRED, within) if within else None)
    return PodSet(count=number, requests=summed([(GPU, None, gpus * MILLI)]), **fields)


def running(name, cluster_queue, gpus, flavor='h100', priority=0, on=None, **fields):
    """An admitted Workload of one pod, which was placed `on` a node. Each is admitted later than the one before."""
    held, at = summed([(GPU, flavor, gpus * MILLI)]), next(_serial) % NOW
    placed = {'levels': (HOSTNAME,), 'domains': (DomainCount((on,), 1),)} if on else {}
    defaults = {'amounts': held, 'pod_sets': (pods(1, gpus),), 'reserved_at': at, 'admitted_at': at}
    defaults['assignments'] = (PodSetAssignment('main', 1, held, **placed),)
    return Workload(
        name, 'team', name, cluster_queue, at, priority=priority, cluster_queue=cluster_queue, **defaults | fields
    )


def node(name, rack, gpus=8, **fields):
    labels = {'pool': 'gpu', HOSTNAME: name} | ({RACK: rack} if rack else {})
    return Node(name, labels, {GPU: gpus * MILLI, 'pods': 110 * MILLI}, **fields)


def model_of(*objects, unread=(), sees_all=True, other_use=None):
    """Each ClusterQueue gets a LocalQueue of its name in `team`, and plain flavors unless `objects` has others."""
    cluster_queues = [each for each in objects if isinstance(each, ClusterQueue)]
    implied = [LocalQueue('team', each.name, each.name) for each in cluster_queues]
    if 'resourceflavors' not in unread:
        implied += [ResourceFlavor(flavor) for each in cluster_queues for flavor in each.flavors]
    queues = Queues.of([*implied, *objects], dict.fromkeys(unread, 'forbidden'))
    nodes = {each.name: each for each in objects if isinstance(each, Node)}
    workloads = [each for each in objects if isinstance(each, Workload)]
    return AdmissionModel(
        ClusterView.of(workloads, queues, NOW, Nodes(nodes, other_use or {}) if nodes else None, sees_all)
    )


def request(model, local_queue, *pod_sets, priority=0):
    return model.new_request('team', local_queue, pod_sets, priority)


def judge(model, local_queue, *pod_sets, priority=0):
    return model.judge(request(model, local_queue, *pod_sets, priority=priority))
