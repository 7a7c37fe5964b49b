"""LimitRanges: the requests that they fill in, and the bounds within which Kueue keeps a job's pods."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ...kube.client import Json
from ..pod_requests import pod_requests
from ..quantity import decode_resource_list, milli
from .fields import Field


@dataclass
class Limits:
    """What the LimitRanges of a namespace say about containers, or about whole pods. Values are quantities."""

    default_limits: dict[str, str] = field(default_factory=dict)
    default_requests: dict[str, str] = field(default_factory=dict)
    least: dict[str, str] = field(default_factory=dict)
    most: dict[str, str] = field(default_factory=dict)

    def breaches(self, asked: Mapping[str, int], limits: Mapping[str, int]) -> Iterator[str]:
        """Yield each bound that these amounts break, as in "at most 4 cpu"."""
        for resource, bound in self.most.items():
            if max(asked.get(resource, 0), limits.get(resource, 0)) > milli(bound):
                yield f'at most {bound} {resource}'
        for resource, bound in self.least.items():
            if resource in asked and asked[resource] < milli(bound):
                yield f'at least {bound} {resource}'


@dataclass
class LimitRange:
    """All LimitRanges of one namespace: the first default of each resource, and its tightest bounds."""

    container: Limits = field(default_factory=Limits)
    pod: Limits = field(default_factory=Limits)

    def applied_to(self, spec: Json, is_pod: bool) -> Json:
        """Return a pod's spec with the defaults filled in.

        The API server copies a Pod's own limits to its missing requests before it applies a LimitRange. For a template,
        Kueue does it the other way round, so there a default request wins over the container's own limit.
        """

        def filled(container: Json) -> Json:
            own = container['resources']
            requests = self.container.default_requests | (own['limits'] if is_pod else {}) | own['requests']
            limits = self.container.default_limits | own['limits']
            return container | {'resources': {'requests': limits | requests, 'limits': limits}}

        return spec | {kind: list(map(filled, spec[kind])) for kind in ('containers', 'initContainers')}

    def first_breach(self, spec: Json) -> str | None:
        """Name a bound that a spec with its defaults breaks, as in "at most 4 cpu for each container"."""
        for container in (*spec['initContainers'], *spec['containers']):
            requests, limits = (decode_resource_list(container['resources'][kind]) for kind in ('requests', 'limits'))
            for breach in self.container.breaches(requests, limits):
                return f'{breach} for each container'
        return next((f'{breach} for each pod' for breach in self.pod.breaches(pod_requests(spec), {})), None)


def decode_limit_ranges(objects: Iterable[Field]) -> LimitRange:
    """Combine LimitRanges. One from a file gets the defaults that the API server would give it."""
    combined = LimitRange()
    for item in (item for root in objects for item in root['spec']['limits'].each()):
        limits = {'Container': combined.container, 'Pod': combined.pod}.get(item['type'].text() or '')
        if limits is None:
            continue
        least, most = item['min'].quantities(), item['max'].quantities()
        default_limits = most | item['default'].quantities()
        limits.default_limits = default_limits | limits.default_limits
        limits.default_requests = least | default_limits | item['defaultRequest'].quantities() | limits.default_requests
        for resource, bound in least.items():
            limits.least[resource] = max(bound, limits.least.get(resource, bound), key=milli)
        for resource, bound in most.items():
            limits.most[resource] = min(bound, limits.most.get(resource, bound), key=milli)
    return combined
