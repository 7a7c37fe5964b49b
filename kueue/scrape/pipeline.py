"""From lines to submissions by the base class's own steps, with Kueue's corrections and tags between them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from datadog_checks.base.checks.openmetrics.v2.scraper import OpenMetricsScraper
from prometheus_client import Metric
from prometheus_client.openmetrics.parser import text_fd_to_metric_families as parse_openmetrics
from prometheus_client.parser import text_fd_to_metric_families as parse_prometheus
from prometheus_client.samples import Sample

from .corrections import corrected, with_samples
from .lookups import LIMITS, LimitIsSet, LimitKind, Lookups
from .names import Transformer, Transformers
from .page import LOCAL_QUEUE_PREFIX, is_about_queues
from .recorder import DecumulatedSeries, Reading, Recorder, Series

SampleData = Iterator[tuple[Sample, list[str], str]]


class Pipeline(OpenMetricsScraper):
    """`submit` sends lines now. `plan` works out how they would be sent, for a Table to repeat."""

    metric_transformer: Transformers

    def __init__(self, check: Any, options: Mapping[str, Any]) -> None:
        super().__init__(check, {**options, 'metrics': [], 'extra_metrics': []})
        self.recorder = Recorder(check)
        self.metric_transformer = Transformers(self.recorder, options)
        self.limit_is_set: LimitIsSet | None = None
        self.lookups = Lookups(self._ask_limit)
        # Of the page at hand.
        self.version = ''
        self.openmetrics = False
        self.process_tags: tuple[str, ...] = ()
        self.leader = True

        self._renames = options['rename_labels']
        self._local_queue_renames = {'name': 'kueue_local_queue', **self._renames}
        self._texts: Iterable[bytes] = ()
        self._lines: Iterable[str] = ()

    def submit(self, texts: Iterable[bytes], flush: bool) -> None:
        for metric in self.parse(texts):
            for transformer, part in self._parts(metric):
                for samples, flush_these in self._by_flush(part, flush):
                    transformer(
                        part, self.generate_sample_data(with_samples(part, samples)), self._runtime(flush_these)
                    )

    def plan(self, header: bytes, lines: list[bytes]) -> list[Series] | None:
        """A Series for each line, or None unless each is a plain sample of the header's family."""
        metrics = list(self.parse([b''.join((header, *lines))]))
        if len(metrics) != 1 or len(metrics[0].samples) != len(lines):
            return None
        metric = metrics[0]
        if metric.type == 'unknown' or any(sample.timestamp is not None for sample in metric.samples):
            return None
        subject = self.lookups.subjects(metric.name)
        kind = DecumulatedSeries if self.decumulates(metric) else Series
        # A sample is known by its labels object, which outlasts corrections.
        planned = {id(s.labels): kind(float(s.value), subject(s.labels).answers) for s in metric.samples}
        for transformer, part in self._parts(metric):
            transformer(part, _as_readings(self.generate_sample_data(part), planned), self._runtime(False))
        if metric.name in LIMITS:
            for sample in metric.samples:
                planned[id(sample.labels)].answers += self.lookups.limit_answers(metric.name, sample.labels)
        return list(planned.values())

    def decumulates(self, metric: Metric) -> bool:
        return metric.type == 'histogram' and bool(self.metric_transformer.non_cumulative_histogram_buckets)

    def release(self) -> None:
        """Lets go of the page."""
        self._texts = self._lines = ()
        self.recorder.release()

    def parse(self, texts: Iterable[bytes]) -> Iterator[Metric]:
        """The families that the user's filters let through."""
        self._texts = texts
        yield from self.yield_metrics({})

    def parse_metrics(self) -> Iterator[Metric]:
        # One family at a time: the OpenMetrics parser refuses a page with a gauge and a counter of one name.
        for text in self._texts:
            lines = text.decode(errors='replace').split('\n')[:-1]
            self._lines = [*lines, '# EOF'] if self.openmetrics else lines
            for metric in super().parse_metrics():
                if self.openmetrics and metric.type == 'counter':  # the base class would count a creation time
                    metric.samples = [sample for sample in metric.samples if sample.name.endswith('_total')]
                yield metric

    def stream_connection_lines(self) -> Iterator[str]:
        return iter(self._lines)

    @property
    def parse_metric_families(self) -> Any:
        return parse_openmetrics if self.openmetrics else parse_prometheus

    def generate_sample_data(self, metric: Metric) -> SampleData:
        local = metric.name.startswith(LOCAL_QUEUE_PREFIX)
        self.rename_labels = self._local_queue_renames if local else self._renames
        foreign = {tag for tag in self.tags if local and tag.startswith('kube_namespace:')}
        # The state of a queue is one series, whichever process leads.
        process = () if self.leader and metric.type == 'gauge' and is_about_queues(metric.name) else self.process_tags
        subject = self.lookups.subjects(metric.name)
        for sample, tags, hostname in super().generate_sample_data(metric):
            if foreign:
                tags = [tag for tag in tags if tag not in foreign]
            for tag in subject(sample.labels).tags + process:
                if tag not in tags:
                    tags.append(tag)
            yield sample, tags, hostname

    def _parts(self, metric: Metric) -> Iterator[tuple[Transformer, Metric]]:
        for part in corrected(metric, self.version, self.lookups):
            if transformer := self.metric_transformer.get(part):
                yield transformer, part

    def _by_flush(self, metric: Metric, flush: bool) -> list[tuple[list[Sample], bool]]:
        """With new tags, an old counter looks new to the Agent, which must not count its whole value."""
        changed, subject = self.lookups.changed, self.lookups.subjects(metric.name)
        if not changed:
            return [(metric.samples, flush)]
        same: list[Sample] = []
        retagged: list[Sample] = []
        for sample in metric.samples:
            (same if changed.isdisjoint(subject(sample.labels).answers) else retagged).append(sample)
        return [(same, flush), (retagged, False)]

    def _runtime(self, flush: bool) -> dict[str, Any]:
        return {'flush_first_value': flush, 'static_tags': self.static_tags}

    def _ask_limit(self, kind: LimitKind, cluster_queue: str, flavor: str, resource: str) -> bool | None:
        return self.limit_is_set(kind, cluster_queue, flavor, resource) if self.limit_is_set else None


def _as_readings(sample_data: SampleData, planned: Mapping[int, Series]) -> SampleData:
    for sample, tags, hostname in sample_data:
        reading = Reading(sample.value)
        reading.series = series = planned[id(sample.labels)]
        series.value = float(sample.value)
        yield Sample(sample.name, sample.labels, reading), tags, hostname
