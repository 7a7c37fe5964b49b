"""Which flavors a pod set may use, whatever their quota."""

from collections.abc import Collection
from itertools import pairwise

from ...model.pod_sets import PodSet, TopologyRequest
from ...model.queues import ClusterQueue, Queues, ResourceFlavor, ResourceGroup
from ...model.selectors import Labels, NodeRules, Requirement
from .obstacles import FlavorMismatch, Mismatch, TopologyFault

# Admission checks of these controllers put off the placement of pods until after quota is reserved.
_DELAYING_CONTROLLERS = ('kueue.x-k8s.io/multikueue', 'kueue.x-k8s.io/provisioning-request')


def places_every_job(resource_groups: tuple[ResourceGroup, ...], queues: Queues) -> bool:
    """Whether all of a queue's flavors have a topology, so that Kueue places even the jobs that do not ask for it."""
    flavors = [name for group in resource_groups for name in group.flavors]
    return bool(flavors) and all(has_topology(name, queues) for name in flavors)


def has_topology(flavor: str, queues: Queues) -> bool:
    return flavor in queues.flavors and queues.flavors[flavor].topology is not None


def admission_checks(queue: ClusterQueue, flavors: set[str]) -> tuple[str, ...]:
    """The checks that a job with these flavors must pass."""
    return tuple(rule.name for rule in queue.admission_checks if not rule.flavors or flavors.intersection(rule.flavors))


def delays_placement(queue: ClusterQueue, flavor: str, queues: Queues) -> bool:
    checks = (queues.admission_checks.get(name) for name in admission_checks(queue, {flavor}))
    return any(check and check.controller in _DELAYING_CONTROLLERS for check in checks)


def flavor_mismatch(
    pod_set: PodSet, flavor: ResourceFlavor, group: ResourceGroup, queues: Queues, always_placed: bool
) -> FlavorMismatch | None:
    """Return the first reason, in Kueue's order, why the pod set cannot use the flavor."""
    if pod_set.topology is None:
        if flavor.topology and not always_placed:
            return FlavorMismatch(flavor.name, Mismatch.TOPOLOGY_ONLY)
    elif flavor.topology is None:
        if any(resource in group.resources for resource, _, _ in pod_set.requests):
            return FlavorMismatch(flavor.name, Mismatch.NO_TOPOLOGY)
    elif topology := queues.topologies.get(flavor.topology):
        for level in (pod_set.topology.level, *(layer.level for layer in pod_set.topology.slices)):
            if level is not None and level not in topology.levels:
                return FlavorMismatch(flavor.name, Mismatch.NO_SUCH_LEVEL, level=level)
    if taint := pod_set.node_rules.tolerating(flavor.tolerations).untolerated(flavor.taints):
        return FlavorMismatch(flavor.name, Mismatch.TAINT, taint=taint)
    if requirement := _contradicted(pod_set.node_rules, flavor.node_labels, _judged_labels(flavor, group, queues)):
        return FlavorMismatch(flavor.name, Mismatch.NODE_LABEL, requirement=requirement)
    return None


def topology_fault(request: TopologyRequest, levels: tuple[str, ...]) -> TopologyFault | None:
    """Check the slices of a request whose levels all exist."""
    if not request.slices:
        return None
    sizes = [layer.size for layer in request.slices]
    if min(sizes) <= 0 or any(outer % inner for outer, inner in pairwise(sizes)):
        return TopologyFault.SLICE_SIZE
    depths = [levels.index(layer.level) for layer in request.slices]
    if (request.level and depths[0] < levels.index(request.level)) or depths != sorted(set(depths)):
        return TopologyFault.SLICE_ABOVE_LEVEL
    return None


def _judged_labels(flavor: ResourceFlavor, group: ResourceGroup, queues: Queues) -> Collection[str]:
    """The labels by which Kueue judges a flavor: its own, or in old releases all those of its resource group."""
    if not queues.stored_in_v1beta1:
        return flavor.node_labels
    return {key for name in group.flavors if name in queues.flavors for key in queues.flavors[name].node_labels}


def _contradicted(rules: NodeRules, labels: Labels, judged: Collection[str]) -> Requirement | None:
    """Return a requirement on one of the `judged` keys that rules out nodes with these labels."""
    for alternatives in rules.required:
        failures = [
            next((term for term in selector if term.key in judged and not term.holds(labels)), None)
            for selector in alternatives
        ]
        if failures and all(failures):
            return failures[0]
    return None
