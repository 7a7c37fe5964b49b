"""Node and pod load from the resource metrics API, which metrics-server serves.

That API has no history, and one sample covers only some seconds. So several are taken, and their median counts.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from http import HTTPStatus
from statistics import median_low
from typing import NamedTuple

from ..kube.client import Client, Json, path_of
from ..kube.errors import ApiError
from ..kube.listing import read_list
from ..model.amounts import MILLI
from ..model.load import Load, PodKey, Reading, capacity_of
from ..model.nodes import Node
from ..problem import Problem
from ..text import duration
from .fields import unix_seconds
from .quantity import milli

DEFAULT_SAMPLES = 3
DEFAULT_SAMPLE_INTERVAL = 15  # The manifests of metrics-server have it scrape this often.
_EXTRA_READS = 2  # At the default interval, these reach the next scrape of a server that scrapes once a minute.
_API_VERSION = 'metrics.k8s.io/v1beta1'
_HIGHEST_PERCENT = 105

# The samples of one node or pod, by their time. A sample that is read twice therefore counts once.
_Samples = dict[int, Load]


class _Usage(NamedTuple):
    """One item of a NodeMetrics or PodMetrics list, in cores and bytes."""

    namespace: str
    name: str
    at: int
    load: Load


class MetricsServerLoad:
    """Samples metrics-server. `read_nodes` takes the samples, and `read_pods` answers from those of the same moments.

    Pods are sampled only at moments when `is_hot` holds for some node, since a calm cluster needs none of them.
    """

    remedy = 'Check that `kubectl top nodes` shows figures, or pass --prometheus-url.'

    def __init__(
        self,
        client: Client,
        max_age: float,
        is_hot: Callable[[Load], bool],
        samples: int = DEFAULT_SAMPLES,
        interval: float = DEFAULT_SAMPLE_INTERVAL,
    ) -> None:
        if samples < 1:
            raise Problem('--samples is 0', 'Take at least one sample.')
        self._client, self._max_age, self._is_hot = client, max_age, is_hot
        self._sample_count, self._interval = samples, interval
        self._pod_samples: defaultdict[PodKey, _Samples] = defaultdict(dict)

    def read_nodes(self, nodes: Collection[Node]) -> dict[str, Reading]:
        """Each node's load in percent, by name. This blocks while the samples are taken."""
        capacities = {node.name: capacity_of(node) for node in nodes}
        samples: defaultdict[str, _Samples] = defaultdict(dict)
        self._pod_samples.clear()
        for read in range(self._sample_count + _EXTRA_READS):
            if read >= self._sample_count and not self._lacks_samples(samples):
                break
            if read:
                time.sleep(self._interval)
            has_hot_node = False
            for usage in self._read_fresh('nodes'):
                if capacity := capacities.get(usage.name):
                    load = samples[usage.name][usage.at] = usage.load.percent_of(capacity)
                    has_hot_node |= self._is_hot(load)
            for usage in self._read_fresh('pods') if has_hot_node else ():
                self._pod_samples[usage.namespace, usage.name][usage.at] = usage.load
        readings = {name: self._median(samples[name]) for name in capacities}
        for name, reading in readings.items():
            if isinstance(reading, Load) and max(reading) >= _HIGHEST_PERCENT:
                readings[name] = f'its load is out of range ({max(reading):.0f}%)'
        return readings

    def read_pods(self, wanted: Collection[PodKey]) -> dict[PodKey, Reading]:
        """The load of the wanted pods in cores and bytes."""
        return {key: self._median(self._pod_samples[key]) for key in wanted}

    def _lacks_samples(self, samples: Mapping[str, _Samples]) -> bool:
        """Whether a node looks hot on fewer distinct samples than were asked for."""
        return any(
            len(taken) < self._sample_count and any(map(self._is_hot, taken.values())) for taken in samples.values()
        )

    def _median(self, samples: _Samples) -> Reading:
        if not samples:
            return f'its load is missing or stale (no sample for {duration(self._max_age)})'
        # Of an even number the lower middle one counts, so a node is hot only if most of its samples are.
        return Load(*map(median_low, zip(*samples.values(), strict=True)))

    def _read_fresh(self, plural: str) -> list[_Usage]:
        try:
            listing = read_list(self._client, path_of(_API_VERSION, plural), _decode_usage)
        except ApiError as error:
            if error.code == HTTPStatus.FORBIDDEN:
                remedy = 'Grant the roles in assets/rebalance/rbac.yaml, or pass --prometheus-url.'
                raise Problem(error.cause, remedy) from None
            if error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.SERVICE_UNAVAILABLE):
                cause = f'metrics-server is not installed or is down. {error.cause}'
                raise Problem(cause, self.remedy) from None
            raise
        return [usage for usage in listing.items if listing.listed_at - usage.at <= self._max_age]


def _decode_usage(raw: Json) -> _Usage | None:
    parts = [container['usage'] for container in raw['containers']] if 'containers' in raw else [raw['usage']]
    load = Load(*(sum(milli(part[resource]) for part in parts) / MILLI for resource in Load._fields))
    if not parts or min(load) < 0:
        return None
    return _Usage(raw['metadata'].get('namespace', ''), raw['metadata']['name'], unix_seconds(raw['timestamp']), load)
