"""The part of Datadog's metric queries that the assets use. Anything else fails to parse."""

import math
import operator
import re
from collections import defaultdict
from typing import NamedTuple

QUERY = re.compile(r'(sum|max|min):([\w.]+)\{([^}]+)\}(?: by \{([\w,$]+)\})?(?:\.as_(count|rate)\(\))?')
_MONITOR = re.compile(r'(change\()?(sum|max|min)\(last_(\d+[mh])\)(?:,last_(\d+[mh])\))?:(.+) ([<>]=?) (\d+)')
_EVENT_MONITOR = re.compile(r'events\("(.+)"\)\.rollup\("count"\)\.by\("(.+)"\)\.last\("(\d+[mh])"\) >= (\d+)')
_AGGREGATE = {'sum': sum, 'max': max, 'min': min}
_COMPARE = {'>': operator.gt, '>=': operator.ge, '<': operator.lt}


class Query(NamedTuple):
    """One metric query. In `filters`, the value `*` stands for any value."""

    aggregate: str
    metric: str
    filters: list  # of tag, values and whether it must be one of them
    variables: list
    by: list
    counted: bool

    @classmethod
    def parse(cls, text):
        aggregate, metric, scope, by, counted = QUERY.fullmatch(text).groups()
        filters, variables = [], []
        for term in scope.split(' AND ' if ' IN ' in scope else ','):  # Datadog refuses a mix of the two styles
            if term.startswith('$'):
                variables.append(re.fullmatch(r'\$(\w+)', term)[1])
            elif found := re.fullmatch(r'(\w+) IN \(([a-z_,]+)\)', term):
                filters.append((found[1], found[2].split(','), True))
            elif term != '*':
                negation = 'NOT ' if ' IN ' in scope else '!'
                negated, tag, value = re.fullmatch(rf'({negation})?(\w+):([a-z_]+|\*)', term).groups()
                filters.append((tag, [value], not negated))
        return cls(
            aggregate,
            metric,
            filters,
            variables,
            by.replace('$label', 'kube_namespace').split(',') if by else [],
            bool(counted),
        )

    @property
    def tags(self):
        return {*self.by, *self.variables, *(tag for tag, _, _ in self.filters)}

    def select(self, metrics):
        return [
            point
            for point in metrics.get(self.metric, ())
            if all(_has(point, tag, values) == wanted for tag, values, wanted in self.filters)
        ]

    def evaluate(self, metrics):
        """Values by group and time. A monitor may not see a series that lacks a tag of the group."""
        values = defaultdict(list)
        for point in self.select(metrics):
            if point.tags.keys() >= set(self.by):
                values[tuple(point.tags[tag] for tag in self.by), point.time].append(point.value)
        return {key: _AGGREGATE[self.aggregate](found) for key, found in values.items()}


def _has(point, tag, values):
    return tag in point.tags if values == ['*'] else point.tags.get(tag) in values


def queries_in(text):
    return [Query.parse(found[0]) for found in QUERY.finditer(text)]


def alerts(monitor, metrics, now, level='critical'):
    """The value of each group that is past that threshold."""
    change, aggregate, window, shift, expression, comparison, _ = _MONITOR.fullmatch(monitor['query']).groups()
    product, _, divisor = expression.partition(' / ')
    factors = [_factor(text, metrics) for text in product.split(' * ')]
    if divisor:
        factors.append({key: 1 / value for key, value in _factor(divisor, metrics).items() if value})
    values = {key: math.prod(f[key] for f in factors) for key in factors[0] if all(key in f for f in factors)}
    if change:
        earlier = {(group, time + _seconds(shift)): value for (group, time), value in values.items()}
        values = {key: values[key] - earlier[key] for key in values.keys() & earlier.keys()}
    start, groups = now - _seconds(window), defaultdict(dict)
    for (group, time), value in values.items():
        if start < time <= now:
            groups[group][time] = value
    options = monitor['options']
    return {
        group: value
        for group, points in groups.items()
        if min(points) <= start + 60 or not options['require_full_window']
        if _COMPARE[comparison](value := _AGGREGATE[aggregate](points.values()), options['thresholds'][level])
    }


def event_alerts(monitor, events):
    """The groups that reach an event monitor's threshold at any time."""
    search, by, window, threshold = _EVENT_MONITOR.fullmatch(monitor['query']).groups()
    wanted, times = dict(term.split(':') for term in search.split()), defaultdict(list)
    for event in events:
        if event.tags.items() >= wanted.items():
            times[tuple(event.tags[tag] for tag in by.split(','))].append(event.time)
    return {
        group
        for group, found in times.items()
        if any(sum(end - _seconds(window) < time <= end for time in found) >= int(threshold) for end in found)
    }


def grouping_tags(monitor):
    if found := _EVENT_MONITOR.fullmatch(monitor['query']):
        return set(found[2].split(','))
    return {tag for query in queries_in(monitor['query']) for tag in query.by}


def _factor(text, metrics):
    if found := re.fullmatch(r'clamp_max\((.+), (\d+)\)', text):
        return {key: min(value, int(found[2])) for key, value in _factor(found[1], metrics).items()}
    return Query.parse(text).evaluate(metrics)


def _seconds(span):
    return int(span[:-1]) * {'m': 60, 'h': 3600}[span[-1]]
