"""Decodes how much a Workload asks for, or holds."""

from functools import lru_cache

from ..kube.client import Json
from ..model.amounts import Amounts, summed
from ..model.pod_sets import PodSet
from .quantity import milli


def held_amounts(spec: Json, status: Json) -> Amounts:
    """The quota that an admission still holds.

    Kueue does not rewrite `resourceUsage` when pods are handed back or a job scales down, so it is scaled here.
    """
    counts, parts = _pods_needed(spec, status), []
    for assignment in status['admission'].get('podSetAssignments') or ():
        needed, flavors = counts.get(assignment.get('name', 'main'), 0), assignment.get('flavors') or {}
        granted = assignment.get('count') or needed or 1
        for resource, total in (assignment.get('resourceUsage') or {}).items():
            parts.append((resource, flavors.get(resource), milli(total) * min(granted, needed) // granted))
    return summed(parts)


def stated_requests(status: Json) -> Amounts:
    """What Kueue wrote that a Workload asks for, after its resource transformations."""
    return summed(
        (resource, None, milli(total))
        for pod_set in status['resourceRequests']
        for resource, total in (pod_set.get('resources') or {}).items()
    )


@lru_cache(maxsize=4096)
def template_requests(pod_sets: tuple[PodSet, ...]) -> Amounts:
    """What the pod templates ask for, for a Workload about which Kueue has written no figures."""
    return summed(
        (resource, None, per_pod * pod_set.needed) for pod_set in pod_sets for resource, _, per_pod in pod_set.requests
    )


def _pods_needed(spec: Json, status: Json) -> dict[str, int]:
    counts = {pod_set.get('name', 'main'): pod_set.get('count', 1) for pod_set in spec['podSets']}
    for returned in status.get('reclaimablePods') or ():
        counts[returned['name']] = max(counts.get(returned['name'], 0) - returned['count'], 0)
    return counts
