"""What one pod asks for, as Kueue and the scheduler count it."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from .quantity import decode_resource_list

Spec = Mapping[str, Any]

# A pod's own `resources` may name only these. Kubernetes ignores any other there.
_POD_LEVEL_RESOURCES = ('cpu', 'memory', 'hugepages-')


class PodResources(NamedTuple):
    """A pod's requests, and the resources of which some container asks for more than its own limit."""

    requests: dict[str, int]
    over_limit: tuple[str, ...]


def pod_requests(spec: Spec) -> dict[str, int]:
    """Return the thousandths of each resource. Equal pods share the result, so it must not be changed."""
    return pod_resources(resource_fields(spec)).requests


def resource_fields(spec: Spec) -> bytes:
    """Return the fields of a pod's spec that decide its requests, and nothing else of it, as a key for caches."""
    init_containers = spec.get('initContainers')
    return orjson.dumps(
        (
            [container.get('resources') for container in spec.get('containers') or ()],
            init_containers and [(init.get('resources'), init.get('restartPolicy')) for init in init_containers],
            spec.get('resources'),
            spec.get('overhead'),
        )
    )


@lru_cache(maxsize=4096)
def pod_resources(fields: bytes) -> PodResources:
    """Work out a pod's requests from its `resource_fields`."""
    containers, init_containers, pod_level, overhead = orjson.loads(fields)
    over_limit: set[str] = set()

    def requested(resources: Spec | None) -> Counter[str]:
        """A limit stands in for a request that is missing."""
        limits = decode_resource_list((resources or {}).get('limits'))
        requests = limits | decode_resource_list((resources or {}).get('requests'))
        over_limit.update(resource for resource, limit in limits.items() if requests[resource] > limit)
        return Counter(requests)

    sidecars: Counter[str] = Counter()
    startup: Counter[str] = Counter()
    for resources, restart_policy in init_containers or ():
        if restart_policy == 'Always':
            sidecars += requested(resources)
        else:  # It runs beside the sidecars that started before it.
            startup |= sidecars + requested(resources)
    total = sum(map(requested, containers), sidecars) | startup
    for resource, amount in requested(pod_level).items():
        if resource.startswith(_POD_LEVEL_RESOURCES):
            total[resource] = amount
    total += Counter(decode_resource_list(overhead))
    return PodResources(dict(total), tuple(sorted(over_limit)))
