"""Node and pod load from Prometheus: recorded series where they exist, and otherwise the raw ones.

Queries keep every label that could tell two clusters apart, whatever it is called. Series that are about the same node
are compared here, so that another cluster's load is never taken for this one's.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import TypeVar

import orjson

from ..model.load import RESOURCE_LABELS, Load, PodKey, Reading
from ..model.nodes import Node
from ..problem import Problem
from ..text import duration, shorten
from .prometheus import Prometheus, Sample

DEFAULT_CLUSTER_LABEL = 'clusterID'
_USUAL_CLUSTER_LABELS = ('cluster', 'cluster_id', 'cluster_name', 'k8s_cluster_name', 'kube_cluster_name')
_NODE_LABELS = ('node', 'kubernetes_node', 'k8s_node_name')
# These differ between two scrapes of one node, so they say nothing about which cluster a series is from.
_SCRAPE_LABELS = frozenset(('__name__', 'job', 'instance'))

_JITTER_PERCENT = 5  # Scrape jitter takes a CPU percentage a little outside 0 to 100.
_SAME_NODE_POINTS = 5  # Two scrapes of one node, as by a pair of Prometheus replicas, agree to within this.
_SAME_POD_RATIO = 0.25
_SAME_POD_FLOOR = Load(0.05, 32 << 20)  # Smaller differences between a pod's series cannot change a plan.
_ROUNDING = 1e-6
_MOST_NAMESPACES_IN_A_QUERY = 15  # More could make the URL longer than proxies allow.

Key = TypeVar('Key', bound=Hashable)


class PrometheusLoad:
    """Reads load from the series of node-exporter and cAdvisor. Samples older than `max_age` seconds are ignored."""

    remedy = (
        "Check --cluster-id, and that Prometheus scrapes node-exporter with a node's name in its node label, or its "
        'name or address in its instance label.'
    )

    def __init__(
        self,
        prometheus: Prometheus,
        max_age: float,
        cluster_id: str | None = None,
        cluster_label: str = DEFAULT_CLUSTER_LABEL,
    ) -> None:
        if not re.fullmatch(r'[a-zA-Z_]\w*', cluster_label, re.ASCII):
            raise Problem('--cluster-label is not a label name', 'Use letters, digits and underscores.')
        self._prometheus, self._max_age = prometheus, max_age
        if cluster_id is None:
            self._matchers: tuple[str, ...] = ()
            self._cluster_labels: tuple[str, ...] = (cluster_label, *_USUAL_CLUSTER_LABELS)
        else:
            # A JSON string is also a PromQL string.
            self._matchers = (f'{cluster_label}={orjson.dumps(cluster_id).decode()}',)
            self._cluster_labels = ()

    def read_nodes(self, nodes: Collection[Node]) -> dict[str, Reading]:
        """Each node's load in percent, by name. Raises a Problem if series disagree about a node."""
        node_of = _node_matcher(nodes)
        idle = self._series('node_cpu_seconds_total', 'mode="idle"')
        available, total = (self._series(f'node_memory_Mem{what}_bytes') for what in ('Available', 'Total'))
        raw_cpu = self._query(f'100 * (1 - avg without (cpu, mode) ({self._per_second(idle)}))', node_of)
        raw_memory = self._query(f'100 * (1 - avg_over_time({available}[5m]) / {self._fresh(total)})', node_of)
        # A rule over five minutes goes on giving new samples after its exporter has died.
        silent = self._query(f'count_over_time({available}[10m])', node_of).keys() - raw_memory.keys()

        columns = []
        rules = ('machine_cpu_usage_5m', 'machine_memory_usage_5m')
        for label, rule, raw in zip(RESOURCE_LABELS, rules, (raw_cpu, raw_memory), strict=True):
            recorded = self._query(self._fresh(self._series(rule)), node_of)
            self._require_one_cluster((*recorded.values(), *raw.values()))
            for name in sorted(recorded.keys() | raw.keys()):
                self._require_agreement(name, label, recorded.get(name, ()), raw.get(name, ()))
            columns.append(raw | {name: samples for name, samples in recorded.items() if name not in silent})
        valid = (-_JITTER_PERCENT, 100 + _JITTER_PERCENT)
        return {node.name: self._reading([column.get(node.name) for column in columns], *valid) for node in nodes}

    def read_pods(self, wanted: Collection[PodKey]) -> dict[PodKey, Reading]:
        """The load of the wanted pods in cores and bytes."""
        namespaces = sorted({namespace for namespace, _ in wanted})
        scope = ['pod!=""']
        if len(namespaces) <= _MOST_NAMESPACES_IN_A_QUERY:
            scope.append(f'namespace=~{orjson.dumps("|".join(namespaces)).decode()}')

        def raw(name: str, read: Callable[[str], str]) -> tuple[str, str]:
            # The pod's own cgroup holds its total. Some set-ups drop that series and keep those of the containers.
            whole = read(self._series(name, *scope, 'container=""', 'image=""'))
            parts = read(self._series(name, *scope, 'container!=""', 'container!="POD"'))
            latest = 'max without (id, name, image)'  # A restart leaves a second series for a few minutes.
            return f'{latest} ({whole})', f'sum without (container) ({latest} ({parts}))'

        cpu = (
            f'{self._fresh(self._series("container_cpu_usage_total_5m", *scope))} / 1000',
            *raw('container_cpu_usage_seconds_total', self._per_second),
        )
        memory = (
            self._fresh(self._series('container_memory_working_set_bytes_by_pod', *scope)),
            *raw('container_memory_working_set_bytes', self._fresh),
        )
        columns = [self._first_answers(wanted, queries) for queries in (cpu, memory)]

        def reading(key: PodKey) -> Reading:
            series = [column.get(key) for column in columns]
            for label, samples, floor in zip(RESOURCE_LABELS, series, _SAME_POD_FLOOR, strict=True):
                values = [sample.value for sample in samples or ()]
                if values and max(values) - min(values) > max(floor, _SAME_POD_RATIO * max(values)):
                    return f'several series disagree about its {label} load'
            return self._reading(series, -_ROUNDING, math.inf)

        return {key: reading(key) for key in wanted}

    def _series(self, name: str, *matchers: str) -> str:
        return f'{name}{{{",".join((*matchers, *self._matchers))}}}'

    def _fresh(self, series: str) -> str:
        """Drops stale series by Prometheus's own clock. An instant query returns samples up to five minutes old."""
        return f'({series} and time() - timestamp({series}) <= {self._max_age:f})'

    def _per_second(self, counter: str) -> str:
        """Avoids rate(), which spreads a young series over the whole window, so that a new, idle node looks busy."""
        return f'deriv({counter}[5m]) and resets({counter}[5m]) == 0 and {self._fresh(counter)}'

    def _query(self, expression: str, key_of: Callable[[Mapping[str, str]], Key | None]) -> dict[Key, list[Sample]]:
        found = defaultdict(list)
        for sample in self._prometheus.query(expression):
            if (key := key_of(sample.labels)) is not None:
                found[key].append(sample)
        return dict(found)

    def _first_answers(self, wanted: Collection[PodKey], queries: Sequence[str]) -> dict[PodKey, list[Sample]]:
        """Makes each query only while those before it leave a pod unanswered."""
        found: dict[PodKey, list[Sample]] = {}
        for query in queries:
            if not (missing := set(wanted) - found.keys()):
                break
            answers = self._query(query, lambda labels: (labels.get('namespace', ''), labels.get('pod', '')))
            found |= {key: answers[key] for key in missing & answers.keys()}
        self._require_one_cluster(found.values())
        return found

    def _reading(self, series: Sequence[Sequence[Sample] | None], low: float, high: float) -> Reading:
        """Turns the CPU series and the memory series of one node or pod into its load."""
        values = []
        for label, samples in zip(RESOURCE_LABELS, series, strict=True):
            if not samples:
                return f'its {label} load is missing or stale (no sample for {duration(self._max_age)})'
            for _, value in samples:
                if not low <= value < high:
                    return f'its {label} load is ' + ('NaN' if math.isnan(value) else f'out of range ({value:g})')
            # Of series that roughly agree the lowest counts, so a node is hot only if all of them say so.
            values.append(max(min(sample.value for sample in samples), 0))
        return Load(*values)

    def _require_one_cluster(self, groups: Iterable[Sequence[Sample]]) -> None:
        samples = [sample for group in groups for sample in group]
        for label in self._cluster_labels:
            if len({sample.labels[label] for sample in samples if label in sample.labels}) > 1:
                flag = '' if label == self._cluster_labels[0] else f' and --cluster-label {label}'
                raise Problem(
                    f"{self._prometheus.name} has this cluster's names under several values of {label}",
                    f'Choose one with --cluster-id{flag}.',
                )

    def _require_agreement(self, node: str, resource: str, recorded: Sequence[Sample], raw: Sequence[Sample]) -> None:
        pairs = [*combinations(recorded, 2), *combinations(raw, 2)]
        # A rule may average differently from our query, so the two conflict only if their labels do as well.
        pairs += [(a, b) for a in recorded for b in raw if _conflicting_labels(a, b) - _SCRAPE_LABELS]
        for first, second in pairs:
            if abs(first.value - second.value) > _SAME_NODE_POINTS:
                differing = sorted({name for name, _ in first.labels.items() ^ second.labels.items()} - {'__name__'})
                described = ' and '.join(_describe(sample, differing) for sample in (first, second))
                raise Problem(
                    f'{self._prometheus.name} has series that disagree about the {resource} load of node {node}: '
                    f'{described}',
                    "If it holds several clusters, choose this one's series with --cluster-label NAME and "
                    '--cluster-id VALUE.',
                )


def _conflicting_labels(first: Sample, second: Sample) -> set[str]:
    return {name for name, value in first.labels.items() if second.labels.get(name, value) != value}


def _describe(sample: Sample, label_names: Iterable[str]) -> str:
    labels = ', '.join(f'{name}="{sample.labels.get(name, "")}"' for name in label_names)
    return f'{sample.value:.0f}% with {shorten(labels, 200)}'


def _node_matcher(nodes: Collection[Node]) -> Callable[[Mapping[str, str]], str | None]:
    """Makes the function that finds a series' node. An address that several nodes report stands for none of them."""
    names = {node.name for node in nodes}
    owners = Counter(address for node in nodes for address in set(node.addresses))
    by_instance = {address: node.name for node in nodes for address in node.addresses if owners[address] == 1}
    by_instance |= {name: name for name in names}

    def node_of(labels: Mapping[str, str]) -> str | None:
        for label in _NODE_LABELS:
            if labels.get(label) in names:
                return labels[label]
        instance = labels.get('instance', '')
        return by_instance.get(instance) or by_instance.get(re.sub(r':\d+$', '', instance).strip('[]'))

    return node_of
