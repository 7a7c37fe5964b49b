"""Learns how the samples of a family are submitted, by handing one to the base class's transformer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from datadog_checks.base.agent import aggregator
from prometheus_client import Metric
from prometheus_client.samples import Sample

from ..names import Transformers
from ..pipeline import TaggedSample, TagScope
from ..recorder import DistributionBucket, Recorder, Submission
from .label_sets import IrregularLine, LabelSets


@dataclass(slots=True, eq=False)
class Rule:
    """How one kind of sample is submitted, whatever its label set and value. With no name, it is not submitted."""

    name: str | None = None
    type: int = aggregator.GAUGE
    is_count: bool = False
    tags: tuple[str, ...] = ()  # A bucket has tags for its bounds, beside those of its label set.
    bound: float | None = None  # Only a bucket that the user's label filters let through has one.
    distribution: DistributionBucket | None = None


NOT_SENT = Rule()


class RuleMaker:
    """Makes rules with a second set of transformers, whose submissions go to a recorder."""

    def __init__(self, check: Any, options: Mapping[str, Any], label_sets: LabelSets) -> None:
        self._check, self._label_sets = check, label_sets
        self._bound_tags: dict[float, list[str] | None] = {}
        self._recorded: list[Submission] = []
        self._transformers = Transformers(Recorder(check, self._recorded.append), options)

    def for_sample(self, metric: Metric, sample_name: str, resource: str) -> Rule:
        return self._learn(metric, [(Sample(sample_name, {'resource': resource}, 1), [], '')], bound=None)

    def for_bucket(self, metric: Metric, bound: float, below: float | None = None) -> Rule:
        """`below` is the next lower bound, which matters where buckets are sent as differences."""
        if math.isnan(bound):
            raise IrregularLine
        bucket = self._bucket(metric, bound, count=1)
        if bucket is None:
            return NOT_SENT
        lower = None if below is None else self._bucket(metric, below, count=0)
        return self._learn(metric, [lower, bucket] if lower else [bucket], bound)

    def _bucket(self, metric: Metric, bound: float, count: int) -> TaggedSample | None:
        """Returns a bucket that has only the tag of its bound, or None if the user's label filters drop it."""
        if bound not in self._bound_tags:
            self._bound_tags[bound] = self._tags_of_bound(bound)
        tags, labels = self._bound_tags[bound], {'upper_bound': str(bound)}
        return None if tags is None else (Sample(f'{metric.name}_bucket', labels, count), list(tags), '')

    def _tags_of_bound(self, bound: float) -> list[str] | None:
        scope = TagScope(about_queues=False, of_local_queue=False, type='histogram')  # Every scope tags a bound alike.
        with_bound, without = self._label_sets.tags_of(scope, {'le': str(bound)}), self._label_sets.tags_of(scope, {})
        return [tag for tag in with_bound[0] if tag not in without[0]] if with_bound and without else None

    def _learn(self, metric: Metric, samples: list[TaggedSample], bound: float | None) -> Rule:
        """The sample to learn from has the value 1, and the bucket below it, if any, has 0."""
        self._recorded.clear()
        if transformer := self._transformers.get(metric):
            transformer(metric, samples, {'flush_first_value': False})
        for sent in self._recorded:
            name = self._check._format_namespace(sent.name)
            # The base class does not apply metric_patterns to distributions.
            if sent.value == 1 and (sent.distribution or self._check.should_send_metric(name)):
                is_count = sent.type == aggregator.MONOTONIC_COUNT
                return Rule(name, sent.type, is_count, tuple(sent.tags), bound, sent.distribution)
        return Rule(bound=bound)
