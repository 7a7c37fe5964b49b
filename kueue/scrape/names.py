"""Which transformer a family gets, and so which names: the user's choice, the catalog's, or a derived one."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from datadog_checks.base.checks.openmetrics.v2.transform import MetricTransformer
from prometheus_client import Metric

from ..catalog import SCRAPED
from ..resources import Suffixes
from .page import QUEUE_PREFIXES

Transformer = Callable[[Metric, Iterable[Any], dict[str, Any]], None]

# These send each sample at most once, with its value or the difference of two buckets.
_REPLAYABLE = ('native', 'native_dynamic', 'gauge', 'counter', 'histogram', 'summary')


def derived_name(family: str) -> str:
    """For a family that is newer than the catalog, in the style of the others."""
    name = re.sub(
        r'^(local_queue|cluster_queue|cohort_subtree|cohort|multikueue)_', r'\1.', family.removeprefix('kueue_')
    )
    return re.sub(r'_(seconds|bytes)$', r'.\1', name)


def _catalog_map() -> dict[str, dict[str, Any]]:
    return {
        metric.family: {
            'name': metric.name,
            'type': metric.type if metric.type == 'time_elapsed' else 'native',
            'per_resource': metric.per_resource,
        }
        for metric in SCRAPED
    }


class Transformers(MetricTransformer):
    def __init__(self, check: Any, options: Mapping[str, Any]) -> None:
        self._suffix = Suffixes(options.get('resource_name_map'))
        self._derives = 'metrics' not in options  # as in any OpenMetrics check, that option replaces the built-in map
        super().__init__(check, {'metrics': [_catalog_map()], **options})

    def get(self, metric: Metric) -> Transformer | None:
        transformer: Transformer | None = super().get(metric)
        name = metric.name
        if transformer or not self._derives or name in self.transformer_data or not name.startswith(QUEUE_PREFIXES):
            return transformer
        entry = {'name': derived_name(name), 'type': 'native', 'per_resource': True}
        self.transformer_data[name] = self.compile_transformer(entry)
        return self.get(metric)

    def is_replayable(self, metric: Metric) -> bool:
        return self.transformer_data.get(metric.name, (None,))[0] in _REPLAYABLE

    def compile_transformer(self, config: dict[str, Any]) -> tuple[str | None, Transformer]:
        kind = config.get('type')
        # The parser gives gauge x and counter x_total one name, and `native` would send both as whichever came first.
        _, transformer = super().compile_transformer(
            config | {'type': 'native_dynamic'} if kind == 'native' else dict(config)
        )
        return kind, self._by_resource(config['name'], transformer) if config.get('per_resource') else transformer

    def _by_resource(self, name: str, otherwise: Transformer) -> Transformer:
        def transform(metric: Metric, sample_data: Iterable[Any], runtime_data: dict[str, Any]) -> None:
            if metric.type != 'gauge':
                return otherwise(metric, sample_data, runtime_data)
            for sample, tags, hostname in sample_data:
                resource = sample.labels.get('resource')
                full_name = f'{name}.{self._suffix(resource)}' if resource else name
                self.check.gauge(full_name, sample.value, tags=tags, hostname=hostname)

        return transform
