"""Submits a page through the caches of its families."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from functools import partial
from typing import Any

from ..page import Family, MetricsPage
from ..pipeline import Pipeline
from ..selection import Selection
from .family_cache import FamilyCache, FamilySamples, NonCumulativeCache
from .label_sets import IrregularLine, LabelSets
from .lines import CachedSample, LineReader, read_header
from .resend import ALL_TURNS, ResendSchedule
from .rules import RuleMaker

_PRIVATE_METHODS = ('_aggregator', '_format_namespace')  # The fast path needs these of the base class.


class Uncached(Enum):
    """Why a family has no cache."""

    NOT_COLLECTED = auto()
    PLAIN_PATH = auto()


class PageCaches:
    """The entry to the fast path. It keeps the last page's cache and, behind a Service, the leader's too."""

    def __init__(self, pipeline: Pipeline, options: Mapping[str, Any], selection: Selection) -> None:
        self._pipeline = pipeline
        self._new_cache = partial(PageCache, pipeline, options, selection)
        self._last: PageCache | None = None
        self._leaders: PageCache | None = None  # It waits here while followers answer.

    def submit(self, page: MetricsPage, leader_may_return: bool) -> bool:
        """Returns False, having sent nothing, if the page must take the plain path. Call `begin_page` first."""
        last, leaders = self._last, self._leaders
        self._last = self._leaders = None  # A cache is only kept if its page is sent to the end.
        if not self._can_serve(page):
            return False
        if self._pipeline.queue_tags.changed or not leader_may_return:
            leaders = None  # It is of no more use, or it would miss the tagger's changes while it waits.
        cache = next((each for each in (last, leaders) if each and each.fits_page()), None) or self._new_cache()
        follows_itself = cache is last
        # Letting go of the caches that did not fit frees their memory for the new one.
        last, leaders = None, cache if page.facts.leader else leaders
        cache.submit(page, resend=not follows_itself)
        self._last, self._leaders = cache, leaders
        return True

    def _can_serve(self, page: MetricsPage) -> bool:
        pipeline, check = self._pipeline, self._pipeline.check
        needs_every_sample = check.metric_limiter or pipeline.enable_telemetry or pipeline.label_aggregator.configured
        return (
            all(hasattr(check, method) for method in _PRIVATE_METHODS)
            and not needs_every_sample
            and not page.openmetrics  # Its parser validates the samples of a family together.
            and pipeline.hostname_label != 'upper_bound'  # A label set has one hostname for all its buckets.
        )


class PageCache:
    """The family caches for pages with one context and one set of instance tags."""

    def __init__(self, pipeline: Pipeline, options: Mapping[str, Any], selection: Selection) -> None:
        self._pipeline, self._selection = pipeline, selection
        self._made_for = pipeline.context, pipeline.tags
        self._label_sets = LabelSets(pipeline)
        self._rule_maker = RuleMaker(pipeline.check, options, self._label_sets)
        self._families: dict[bytes, FamilyCache | Uncached] = {}  # The key is the header.
        self._schedule = ResendSchedule()
        # With labels left out, several lines may be one series, whose baseline then moves on every run. And the
        # Agent forgets the baselines of a distribution after only two runs.
        merges_series = pipeline.exclude_labels or pipeline.include_labels
        self._skips_buckets = not (merges_series or pipeline.metric_transformer.histogram_buckets_as_distributions)

    def fits_page(self) -> bool:
        return self._made_for == (self._pipeline.context, self._pipeline.tags)

    def submit(self, page: MetricsPage, resend: bool) -> None:
        """`resend` says that the Agent's baselines may have moved since this cache was last used."""
        due = self._schedule.take_due_turns()
        if resend or not self._skips_buckets:
            due = ALL_TURNS
        self._label_sets.retag()
        known, self._families = self._families, {}
        for family in self._selection.families(page):
            cache = known.pop(family.header) if family.header in known else self._new_cache(family)
            self._families[family.header] = cache
            if cache is not Uncached.NOT_COLLECTED:
                self._submit_family(page, family, due)
        self._label_sets.end_page()

    def _submit_family(self, page: MetricsPage, family: Family, due: frozenset[int]) -> None:
        cache = self._families[family.header]
        if isinstance(cache, FamilyCache):
            try:
                samples = cache.update(map(self._filtered, self._selection.blocks(page, family)))
            except IrregularLine:
                del self._families[family.header]  # The next page gets a new cache, and may be regular again.
            else:
                return self._send_due(samples, due if family.type == 'histogram' else ALL_TURNS)
        self._pipeline.submit([(family, self._selection.lines(page, family))])

    def _send_due(self, family: FamilySamples, due: frozenset[int]) -> None:
        samples, changed = family
        if retagged := self._pipeline.queue_tags.changed:
            # As on the plain path, a counter with new tags only sets a baseline.
            self._send([each for each in samples if not retagged.isdisjoint(each.label_set.entities)], flush=False)
            samples = [each for each in samples if retagged.isdisjoint(each.label_set.entities)]
            changed = [each for each in changed if retagged.isdisjoint(each.label_set.entities)]
        if due != ALL_TURNS:
            samples = [sample for sample in samples if sample.turn in due]
            samples += [sample for sample in changed if sample.turn not in due]
        self._send(samples, self._pipeline.flush_first_value)

    def _filtered(self, lines: list[bytes]) -> list[bytes]:
        if unwanted := self._pipeline.raw_line_filter:
            return [line for line in lines if not unwanted.search(line.decode(errors='replace').removesuffix('\n'))]
        return lines

    def _new_cache(self, family: Family) -> FamilyCache | Uncached:
        pipeline, transformers = self._pipeline, self._pipeline.metric_transformer
        header = b''.join(self._filtered(family.header.splitlines(keepends=True)))
        metric = read_header(header, pipeline.raw_metric_prefix)
        if metric is None:
            return Uncached.PLAIN_PATH
        if not pipeline.is_collected(metric):
            return Uncached.NOT_COLLECTED
        correction = pipeline.correction(metric)
        sent_as = [metric, correction.flag] if correction.flag else [metric]
        if not all(map(transformers.sends_plain_values, sent_as)):
            return Uncached.PLAIN_PATH
        reader = LineReader(metric, family.written_name, correction, self._label_sets, self._rule_maker)
        if metric.type == 'histogram' and transformers.non_cumulative_histogram_buckets:
            return NonCumulativeCache(reader, partial(self._rule_maker.for_bucket, metric))
        return FamilyCache(reader, rereads_all=correction.reads_spec)

    def _send(self, samples: Iterable[CachedSample], flush: bool) -> None:
        """Calls the aggregator as the check's own methods would, whose work on names and tags is already done."""
        check = self._pipeline.check
        aggregator, check_id = check._aggregator(), check.check_id
        submit_metric = aggregator.submit_metric
        for sample in samples:
            rule, label_set = sample.rule, sample.label_set
            if rule.name is None:
                continue
            tags, hostname = label_set.tags + rule.tags, label_set.hostname
            if rule.distribution is None:
                submit_metric(
                    check, check_id, rule.type, rule.name, sample.value, tags, hostname, flush and rule.is_count
                )
            else:
                lower, upper, multiple = rule.distribution
                submit = aggregator.submit_histogram_bucket_multi if multiple else aggregator.submit_histogram_bucket
                submit(check, check_id, rule.name, int(sample.value), lower, upper, True, hostname, tags, flush)
