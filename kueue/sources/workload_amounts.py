"""Decodes how much a Workload asks for, or holds."""

from functools import lru_cache

from ..kube.client import Json
from ..model.amounts import Amounts, summed
from ..model.pod_sets import PodSet, PodSetAssignment
from .quantity import milli


@lru_cache(maxsize=4096)
def held_amounts(pod_sets: tuple[PodSet, ...], assignments: tuple[PodSetAssignment, ...]) -> Amounts:
    """The quota that an admission still holds.

    Kueue does not rewrite `resourceUsage` when pods are handed back or a job scales down, so it is scaled here.
    """
    counts, parts = {pod_set.name: pod_set.needed for pod_set in pod_sets}, []
    for assignment in assignments:
        needed = counts.get(assignment.name, 0)
        granted = assignment.count or needed or 1
        parts += [(name, flavor, total * min(granted, needed) // granted) for name, flavor, total in assignment.usage]
    return summed(parts)


@lru_cache(maxsize=4096)
def amounts_before_reclaim(pod_sets: tuple[PodSet, ...], assignments: tuple[PodSetAssignment, ...]) -> Amounts | None:
    """What an admission held before any pods were handed back, or None if it still holds that."""
    whole = held_amounts(tuple(pod_set._replace(reclaimed=0) for pod_set in pod_sets), assignments)
    return None if whole == held_amounts(pod_sets, assignments) else whole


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
