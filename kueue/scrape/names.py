"""Chooses each family's transformer, and so its name in Datadog: the user's choice, the catalog's, or a derived one."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from datadog_checks.base.checks.openmetrics.v2.transform import MetricTransformer
from prometheus_client import Metric

from ..catalog import SCRAPED
from ..resources import Suffixes
from .page import QUEUE_PREFIXES

# The base class's term for a function that submits a family. It takes the family and its tagged samples.
Transformer = Callable[[Metric, Iterable[Any], dict[str, Any]], None]

_CATALOG = {
    metric.family: {
        'name': metric.name,
        'type': metric.type if metric.type == 'time_elapsed' else 'native',
        'per_resource': metric.per_resource,
    }
    for metric in SCRAPED
}


def derived_name(family: str) -> str:
    """Names a family that is newer than the catalog, in the style of the others."""
    name = re.sub(
        r'^(local_queue|cluster_queue|cohort_subtree|cohort|multikueue)_', r'\1.', family.removeprefix('kueue_')
    )
    return re.sub(r'_(seconds|bytes)$', r'.\1', name)


class Transformers(MetricTransformer):
    """The base class's transformers, with Kueue's built-in names. Each is compiled when its family first appears.

    The first of these wins: a name that the user gave, the catalog, a pattern that the user gave, a derived name.
    """

    def __init__(self, check: Any, options: Mapping[str, Any]) -> None:
        self._suffix = Suffixes(options.get('resource_name_map'))
        self._uses_built_in_names = 'metrics' not in options  # As in any OpenMetrics check, that option replaces them.
        super().__init__(check, options)

    def get(self, metric: Metric) -> Transformer | None:
        """Returns None for a family that is not collected."""
        name = metric.name
        if not name.isprintable():
            return None
        may_add = self._uses_built_in_names and name not in self.transformer_data
        if may_add and name in _CATALOG:
            self.transformer_data[name] = self.compile_transformer(_CATALOG[name])
        elif may_add and name.startswith(QUEUE_PREFIXES) and not self._matches_users_pattern(name):
            entry = {'name': derived_name(name), 'type': 'native', 'per_resource': True}
            self.transformer_data[name] = self.compile_transformer(entry)
        transformer: Transformer | None = super().get(metric)
        return transformer

    def sends_plain_values(self, metric: Metric) -> bool:
        """Whether the family's transformer sends each sample at most once, as it is or less the bucket below it."""
        if self.get(metric) is None or metric.name not in self.transformer_data:
            return False
        return self.transformer_data[metric.name][0] in ('native', 'native_dynamic', 'gauge', 'counter', metric.type)

    def compile_transformer(self, config: dict[str, Any]) -> tuple[str | None, Transformer]:
        kind = config.get('type')
        # The parser gives gauge x and counter x_total one name, and `native` would send both as whichever came first.
        _, transformer = super().compile_transformer(
            config | {'type': 'native_dynamic'} if kind == 'native' else dict(config)
        )
        return kind, self._by_resource(config['name'], transformer) if config.get('per_resource') else transformer

    def _matches_users_pattern(self, family: str) -> bool:
        return any(pattern.search(family) for pattern, _ in self.metric_patterns)

    def _by_resource(self, name: str, otherwise: Transformer) -> Transformer:
        """Returns a transformer that ends a gauge's name with the suffix of its resource, such as `.gpu`."""

        def transform(metric: Metric, sample_data: Iterable[Any], runtime_data: dict[str, Any]) -> None:
            if metric.type != 'gauge':
                return otherwise(metric, sample_data, runtime_data)
            for sample, tags, hostname in sample_data:
                resource = sample.labels.get('resource')
                full_name = f'{name}.{self._suffix(resource)}' if resource else name
                self.check.gauge(full_name, sample.value, tags=tags, hostname=hostname)

        return transform
