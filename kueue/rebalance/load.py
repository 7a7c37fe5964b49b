"""Node and pod load from Prometheus: recorded series where they exist, else the raw ones."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import orjson

from ..problem import Problem
from ..text import duration
from .policy import NAMES, Load
from .prometheus import Prometheus
from .records import Node

MAX_AGE = 180
CLUSTER_LABEL = 'clusterID'
_OVERSHOOT = 5  # scrape jitter takes a CPU percentage a little outside 0..100

Key = TypeVar('Key', bound=Hashable)


class LoadSource:
    def __init__(
        self,
        prometheus: Prometheus,
        cluster_id: str | None = None,
        cluster_label: str = CLUSTER_LABEL,
        max_age: float = MAX_AGE,
    ) -> None:
        if not re.fullmatch(r'[a-zA-Z_]\w*', cluster_label, re.ASCII):
            raise Problem('--cluster-label is not a label name', 'Use letters, digits and underscores.')
        self._prometheus, self._label, self._max_age = prometheus, cluster_label, max_age
        # A JSON string is a PromQL string.
        self._matchers = () if cluster_id is None else (f'{cluster_label}={orjson.dumps(cluster_id).decode()}',)

    def nodes(self, nodes: Collection[Node]) -> dict[str, Load | str]:
        """By name: the load in percent, or why it cannot be trusted."""
        by = f'by (instance, {self._label})'
        idle = self._series('node_cpu_seconds_total', 'mode="idle"')
        available, total = (self._series(f'node_memory_Mem{what}_bytes') for what in ('Available', 'Total'))

        def recorded(name: str) -> str:
            # A rule over five minutes goes on giving new samples after its exporter has died.
            on = f'on (instance, {self._label})'
            silent = f'count_over_time({available}[10m]) unless {on} {self._fresh(available)}'
            return f'max {by} ({self._fresh(self._series(name))}) unless {on} ({silent})'

        cpu = (recorded('machine_cpu_usage_5m'), f'100 * (1 - avg {by} ({self._per_second(idle)}))')
        memory = (
            recorded('machine_memory_usage_5m'),
            f'max {by} (100 * (1 - avg_over_time({available}[5m]) / {self._fresh(total)}))',
        )
        names = _names_by_instance(nodes)

        def node_of(labels: Mapping[str, str]) -> str | None:
            instance = labels.get('instance', '')
            return names.get(instance) or names.get(re.sub(r':\d+$', '', instance).strip('[]'))

        return self._read({node.name for node in nodes}, node_of, (cpu, memory), -_OVERSHOOT, 100 + _OVERSHOOT)

    def pods(self, wanted: Collection[tuple[str, str]]) -> dict[tuple[str, str], Load | str]:
        """By namespace and name: the load in cores and bytes, or why it cannot be trusted."""
        by = f'by (namespace, pod, {self._label})'

        def raw(name: str, read: Callable[[str], str]) -> tuple[str, str]:
            # The pod's own cgroup holds its total. Some set-ups drop that series, and keep the containers'.
            whole = read(self._series(name, 'pod!=""', 'container=""', 'image=""'))
            parts = read(self._series(name, 'pod!=""', 'container!=""', 'container!="POD"'))
            return f'max {by} ({whole})', f'sum {by} (max by (container, namespace, pod, {self._label}) ({parts}))'

        cpu = (
            f'max {by} ({self._fresh(self._series("container_cpu_usage_total_5m"))}) / 1000',
            *raw('container_cpu_usage_seconds_total', self._per_second),
        )
        memory = (
            f'max {by} ({self._fresh(self._series("container_memory_working_set_bytes_by_pod"))})',
            *raw('container_memory_working_set_bytes', self._fresh),
        )
        return self._read(wanted, lambda m: (m.get('namespace', ''), m.get('pod', '')), (cpu, memory), -1e-6, math.inf)

    def _series(self, name: str, *matchers: str) -> str:
        return f'{name}{{{",".join((*matchers, *self._matchers))}}}'

    def _fresh(self, series: str) -> str:
        """By Prometheus's clock. An instant query alone returns samples up to five minutes old."""
        return f'({series} and time() - timestamp({series}) <= {self._max_age:f})'

    def _per_second(self, counter: str) -> str:
        """Not rate(), which spreads a young series over the whole window: a new, idle node would look busy."""
        return f'deriv({counter}[5m]) and resets({counter}[5m]) == 0 and {self._fresh(counter)}'

    def _read(
        self,
        wanted: Collection[Key],
        key_of: Callable[[Mapping[str, str]], Key | None],
        queries: Iterable[Sequence[str]],
        low: float,
        high: float,
    ) -> dict[Key, Load | str]:
        readings = [self._first_answers(wanted, key_of, alternatives) for alternatives in queries]

        def judged(key: Key) -> Load | str:
            for name, reading in zip(NAMES, readings, strict=True):
                if key not in reading:
                    return f'its {name} load is missing or stale (no sample for {duration(self._max_age)})'
                for value in reading[key]:
                    if not low <= value < high:
                        return f'its {name} load is ' + ('NaN' if math.isnan(value) else f'out of range ({value:g})')
            return Load(*(max(0, *reading[key]) for reading in readings))

        return {key: judged(key) for key in wanted}

    def _first_answers(
        self, wanted: Collection[Key], key_of: Callable[[Mapping[str, str]], Key | None], queries: Sequence[str]
    ) -> dict[Key, list[float]]:
        """A query is made only while those before it leave something unanswered."""
        found: dict[Key, list[float]] = {}
        clusters = set()
        for query in queries:
            if not (missing := set(wanted) - found.keys()):
                break
            for labels, value in self._prometheus.query(query):
                if (key := key_of(labels)) is not None and key in missing:
                    found.setdefault(key, []).append(value)
                    clusters.add(labels.get(self._label))
        if len(clusters - {None}) > 1:
            raise Problem(
                f"{self._prometheus.name} has this cluster's names under several values of {self._label}",
                'Choose one with --cluster-id.',
            )
        return found


def _names_by_instance(nodes: Collection[Node]) -> dict[str, str]:
    """An address that several nodes report stands for none of them."""
    owners = Counter(address for node in nodes for address in set(node.addresses))
    by_address = {address: node.name for node in nodes for address in node.addresses if owners[address] == 1}
    return by_address | {node.name: node.name for node in nodes}
