"""The plain path: parses lines and submits them by the base class's own steps, with Kueue's corrections and tags."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from datadog_checks.base.checks.openmetrics.v2.scraper import OpenMetricsScraper
from prometheus_client import Metric
from prometheus_client.openmetrics.parser import text_fd_to_metric_families as parse_openmetrics
from prometheus_client.parser import text_fd_to_metric_families as parse_prometheus
from prometheus_client.samples import Sample

from ..text import printable
from .corrections import Correction, LimitIsSet, QuotaLabels
from .names import Transformers
from .page import LOCAL_QUEUE_PREFIX, MAX_LINE_BYTES, Family, is_about_queues
from .queue_tags import QueueTags, Subject

TaggedSample = tuple[Sample, list[str], str]  # The last item is the hostname.
FamilyLines = tuple[Family, Iterable[bytes]]

# The library's parser and the base class's transformers raise all of these on bad text.
_BAD_TEXT = (ValueError, LookupError, ArithmeticError, TypeError, AttributeError)
_NO_SUBJECT = Subject()


class PageContext(NamedTuple):
    """What decides how a page's lines are read and tagged, apart from the options."""

    version: str | None = None
    openmetrics: bool = False
    leader: bool = True
    process_tags: tuple[str, ...] = ()


class TagScope(NamedTuple):
    """All that the tags of a sample depend on in its family. Families of one scope tag equal labels alike."""

    about_queues: bool
    of_local_queue: bool
    type: str

    @classmethod
    def of(cls, metric: Metric) -> 'TagScope':
        return cls(is_about_queues(metric.name), metric.name.startswith(LOCAL_QUEUE_PREFIX), metric.type)


class Pipeline(OpenMetricsScraper):
    """The base class's scraper, fed with lines that are already downloaded. Call `begin_page` before each page.

    A family with bad text does not stop the others. The first such fault of a page is left in `bad_text`.
    """

    metric_transformer: Transformers
    flush_first_value: bool
    context = PageContext()

    def __init__(self, check: Any, options: Mapping[str, Any], limit_is_set: LimitIsSet) -> None:
        super().__init__(check, {**options, 'metrics': [], 'extra_metrics': []})
        self.metric_transformer = Transformers(check, options)
        self.queue_tags = QueueTags()
        self.limit_is_set = limit_is_set
        self.bad_text: str | None = None
        self._renames = options['rename_labels']
        self._local_queue_renames = {'name': 'kueue_local_queue', **self._renames}
        self._families: Iterable[FamilyLines] = ()
        self._lines: Iterable[str] = ()

    def begin_page(self, context: PageContext, flush: bool) -> None:
        """`flush` says whether the Agent should count the whole value of a counter that it does not know."""
        self.context, self.flush_first_value, self.bad_text = context, flush, None
        self.queue_tags.refresh()

    def submit(self, families: Iterable[FamilyLines]) -> None:
        self._families = families
        try:
            for metric in self.yield_metrics({}):
                try:
                    self._submit_family(metric)
                except _BAD_TEXT as error:
                    self._note_bad_text(metric.name, error)
        finally:
            self._families = self._lines = ()  # They refer to the page.

    def is_collected(self, metric: Metric) -> bool:
        """Whether the family has a name in Datadog, and exclude_metrics lets it through."""
        pattern = self.exclude_metrics_pattern
        excluded = metric.name in self.exclude_metrics or (pattern and pattern.search(metric.name))
        return not excluded and self.metric_transformer.get(metric) is not None

    def correction(self, metric: Metric) -> Correction:
        return Correction(metric, self.context.version, self.limit_is_set)

    def subject(self, labels: Mapping[str, str], scope: TagScope) -> Subject:
        return self.queue_tags.subject(labels, scope.of_local_queue) if scope.about_queues else _NO_SUBJECT

    def tag_samples(self, metric: Metric, scope: TagScope) -> Iterator[TaggedSample]:
        """Yields each sample that the user's label filters let through, with all its tags and its hostname."""
        self.rename_labels = self._local_queue_renames if scope.of_local_queue else self._renames
        # An endpoints check is tagged with the controller's namespace, and a LocalQueue is in another.
        replaced = [tag for tag in self.tags if tag.startswith('kube_namespace:')] if scope.of_local_queue else ()
        # The state of a queue is one series, whichever process leads.
        is_queue_state = self.context.leader and scope.about_queues and scope.type == 'gauge'
        process_tags = () if is_queue_state else self.context.process_tags
        for sample, tags, hostname in self.generate_sample_data(metric):
            if replaced:
                tags = [tag for tag in tags if tag not in replaced]
            for tag in self.subject(sample.labels, scope).tags + process_tags:
                if tag not in tags:
                    tags.append(tag)
            if not (''.join(tags) + hostname).isprintable():
                tags, hostname = list(map(printable, tags)), printable(hostname)
            yield sample, tags, hostname

    # The base class calls the next three to get its input.

    def parse_metrics(self) -> Iterator[Metric]:
        # Families are parsed one by one, because the OpenMetrics parser refuses a gauge and a counter of one name.
        for family, lines in self._families:
            text = map(_decoded, chain(family.header.split(b'\n')[:-1], lines))
            self._lines = chain(text, ['# EOF']) if self.context.openmetrics else text
            try:
                for metric in super().parse_metrics():
                    if self.context.openmetrics and metric.type == 'counter':
                        # The base class would take the `_created` time for a second count.
                        metric.samples = [sample for sample in metric.samples if sample.name.endswith('_total')]
                    yield metric
            except _BAD_TEXT as error:
                self._note_bad_text(family.name, error)

    def stream_connection_lines(self) -> Iterator[str]:
        return iter(self._lines)

    @property
    def parse_metric_families(self) -> Any:
        return parse_openmetrics if self.context.openmetrics else parse_prometheus

    def _submit_family(self, metric: Metric) -> None:
        if self.metric_transformer.get(metric) is None:
            return
        correction = self.correction(metric)
        finite, flags = [], []
        for sample in metric.samples:
            value = correction.true_value(sample.value, QuotaLabels.of(sample.labels))
            if value == math.inf:
                flags.append(sample._replace(value=1))
            elif value is not None:
                finite.append(sample if value == sample.value else sample._replace(value=value))
        self._transform(metric, finite)
        if correction.flag:
            self._transform(correction.flag, flags)

    def _transform(self, metric: Metric, samples: list[Sample]) -> None:
        transformer, scope = self.metric_transformer.get(metric), TagScope.of(metric)
        if transformer is None:
            return
        for part, flush in self._by_flush(samples, scope):
            metric.samples = part
            runtime_data = {'flush_first_value': flush, 'static_tags': self.static_tags}
            transformer(metric, self.tag_samples(metric, scope), runtime_data)

    def _by_flush(self, samples: list[Sample], scope: TagScope) -> list[tuple[list[Sample], bool]]:
        """With new tags, an old counter looks new to the Agent, which must not count its whole value."""
        changed = self.queue_tags.changed
        if not changed:
            return [(samples, self.flush_first_value)]
        same: list[Sample] = []
        retagged: list[Sample] = []
        for sample in samples:
            (same if changed.isdisjoint(self.subject(sample.labels, scope).entities) else retagged).append(sample)
        return [(same, self.flush_first_value), (retagged, False)]

    def _note_bad_text(self, family: str, error: Exception) -> None:
        self.bad_text = self.bad_text or f'in {family or "its first lines"}: {error}'


def _decoded(line: bytes) -> str:
    if len(line) > MAX_LINE_BYTES:
        raise ValueError(f'a line is longer than {MAX_LINE_BYTES >> 10} KiB')
    return line.decode(errors='replace').removesuffix('\n')
