"""One entry of the catalog."""

from collections.abc import Iterator
from typing import NamedTuple

# Suffix: its unit, and the same in words.
_RESOURCES = {
    'cpu': ('core', 'CPU, in cores'),
    'memory': ('byte', 'Memory, in bytes'),
    'gpu': ('device', 'Whole GPUs, in devices'),
    'other': ('', 'Any other resource, in its own units'),
}


class Metric(NamedTuple):
    """`gauge` and `count` are sent under `name`. A `counter`, `histogram` or `summary` on Kueue's page gets the base
    class's suffixes, and `time_elapsed` is a timestamp there and a gauge here.

    A `per_resource` metric is an amount of the resource, or with the unit `second` an amount multiplied by time.
    """

    name: str
    type: str
    unit: str
    description: str
    per_resource: bool = False
    tags: tuple[str, ...] = ()
    family: str = ''  # on Kueue's page, as the parser names it: a counter has no _total

    def parts(self) -> Iterator['Metric']:
        """The gauges and counts that this entry is sent as."""
        if self.per_resource:
            for suffix, (unit, words) in _RESOURCES.items():
                if self.unit:  # Datadog has no unit for a product such as byte-seconds
                    unit, words = '', f'{words}, times {self.unit}s'
                yield self._part(suffix, self.type, unit, f'{words}.', 'resource')
        elif self.type == 'counter':
            yield self._part('count', 'count', self.unit, '')
        elif self.type in ('histogram', 'summary'):
            yield self._part('sum', 'count', self.unit, 'The sum of the observations.')
            yield self._part('count', 'count', '', 'The number of observations.')
            if self.type == 'histogram':
                yield self._part('bucket', 'count', '', 'The number of observations up to the bound.', 'upper_bound')
            else:
                yield self._part('quantile', 'gauge', self.unit, 'The value at the quantile.', 'quantile')
        else:
            yield self._replace(type='gauge') if self.type == 'time_elapsed' else self

    def _part(self, suffix: str, type: str, unit: str, note: str, *tags: str) -> 'Metric':
        description = f'{self.description} {note}'.rstrip()
        all_tags = tuple(dict.fromkeys((*self.tags, *tags)))
        return Metric(f'{self.name}.{suffix}', type, unit, description, tags=all_tags, family=self.family)
