"""What the Agent's aggregator makes of a check's calls, with the expiry of baselines that the base's stub lacks."""

import time
from collections import Counter
from typing import NamedTuple
from unittest.mock import patch

from datadog_checks.base.stubs import aggregator

BASELINE_SECONDS = 25 * 3600

_METHODS = ('submit_metric', 'submit_histogram_bucket', 'submit_histogram_bucket_multi')
_FROM_THE_CLOCK = ('uptime.seconds', 'since_last_gc.seconds')


class Outcome(NamedTuple):
    """One run. `growth` is what each monotonic count adds in Datadog, with the zeros left out."""

    failed: bool
    growth: dict
    buckets: Counter  # the arguments of each call for a `.bucket`
    others: Counter  # the arguments of every other call


class AggregatorModel:
    def __init__(self):
        self._baselines = {}

    def run(self, check):
        calls = []

        def recorder(method):
            def record(check, check_id, *arguments):
                calls.append((method, *(tuple(sorted(a)) if type(a) in (list, tuple) else a for a in arguments)))

            return record

        with patch.multiple(aggregator, create=True, **{method: recorder(method) for method in _METHODS}):
            error = check.run()
        growth, buckets, others = Counter(), Counter(), Counter()
        for call in calls:
            name = call[2] if call[0] == 'submit_metric' else call[1]
            if not name.endswith(_FROM_THE_CLOCK):
                (buckets if name.endswith('.bucket') else others)[call] += 1
            if call[:2] == ('submit_metric', aggregator.MONOTONIC_COUNT):
                value, tags, hostname, flush = call[3:]
                series = name, frozenset(tags), hostname
                growth[series] += self._growth(series, value, flush)
        return Outcome(bool(error), dict(+growth), buckets, others)

    def _growth(self, series, value, flush_first_value):
        baseline, sampled_at = self._baselines.get(series, (None, 0))
        self._baselines[series] = value, time.time()
        if baseline is not None and time.time() - sampled_at < BASELINE_SECONDS and value >= baseline:
            return value - baseline
        return value if flush_first_value else 0


class Comparison:
    """Runs two checks side by side, each on an Agent of its own, and holds the first against the second."""

    def __init__(self, ours, reference):
        self.checks = ours, reference
        self.models = AggregatorModel(), AggregatorModel()

    def run(self):
        """Datadog must get the same from both. The only calls that may be missing are those for a `.bucket`."""
        ours, reference = (model.run(check) for model, check in zip(self.models, self.checks, strict=True))
        assert ours.failed == reference.failed
        assert not (extra := (ours.others + ours.buckets) - (reference.others + reference.buckets)), extra
        assert not (missing := reference.others - ours.others), missing
        assert not (wrong := ours.growth.items() ^ reference.growth.items()), wrong
        return ours
