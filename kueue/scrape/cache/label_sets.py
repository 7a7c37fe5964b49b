"""The tags of each label set on the page, worked out once and shared by all the lines that have it."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle
from typing import Any
from weakref import WeakValueDictionary

from prometheus_client import Metric
from prometheus_client.samples import Sample

from ..corrections import QuotaLabels
from ..page import MAX_LINE_BYTES
from ..pipeline import Pipeline, TagScope
from ..queue_tags import Entity
from .resend import TURNS

_LONGEST_LABELS = MAX_LINE_BYTES // 2  # The plain path decides about any line that is near the limit.
_LABEL = re.compile(r',((?!__)[a-zA-Z_]\w*)="([^"\\]*(?:\\[\\"n][^"\\]*)*)"', re.ASCII)
_LABELS = re.compile(rf'(?:{_LABEL.pattern})*,?\}}', re.ASCII)
_ESCAPE = re.compile(r'\\(.)')


class IrregularLine(Exception):
    """A line is not written as Go's client library writes one, so its family is left to the plain path."""


def parse_labels(text: bytes) -> dict[str, str]:
    """Parses labels in the form `,a="1",b="2"}`, where a comma stands in place of the opening brace."""
    decoded = text.decode(errors='replace')
    if len(text) > _LONGEST_LABELS or not _LABELS.fullmatch(decoded):
        raise IrregularLine
    pairs = _LABEL.findall(decoded)
    if '\\' in decoded:
        pairs = [(name, _ESCAPE.sub(_unescape, value)) for name, value in pairs]
    labels = dict(pairs)
    if len(labels) < len(pairs):
        raise IrregularLine
    return labels


def _unescape(escape: re.Match[str]) -> str:
    return '\n' if escape[1] == 'n' else escape[1]


@dataclass(slots=True, weakref_slot=True, eq=False)
class LabelSet:
    """How the samples with one set of labels are tagged. A bucket's bound is not among the labels."""

    quota: QuotaLabels
    entities: tuple[Entity, ...]  # Those whose tags from the tagger are in `tags`.
    turn: int  # When its buckets are sent again if they stand still.
    tags: tuple[str, ...] = ()
    hostname: str = ''
    excluded: bool = False  # The user's label filters drop these samples.


class LabelSets:
    """The label sets of a page, by scope and text. Each lives for as long as a cached line refers to it."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._known: dict[TagScope, WeakValueDictionary[bytes, LabelSet]] = defaultdict(WeakValueDictionary)
        self._metrics: dict[str, Metric] = {}
        self._shared: dict[Any, Any] = {}
        self._turns = cycle(range(TURNS))

    def known(self, scope: TagScope) -> WeakValueDictionary[bytes, LabelSet]:
        """Returns the live table of one scope, for a reader to look in before it calls `add`."""
        return self._known[scope]

    def add(self, scope: TagScope, text: bytes) -> LabelSet:
        """Raises IrregularLine unless `parse_labels` can read the text."""
        labels = parse_labels(text)
        quota = QuotaLabels.of(labels)
        label_set = LabelSet(
            quota=self._shared.setdefault(quota, quota),
            entities=self._pipeline.subject(labels, scope).entities,
            turn=next(self._turns) if scope.type == 'histogram' else 0,
        )
        self._tag(label_set, scope, labels)
        self._known[scope][text] = label_set
        return label_set

    def retag(self) -> None:
        """Takes in what has changed in the tagger since the last run."""
        changed = self._pipeline.queue_tags.changed
        if not changed:
            return
        for scope, known in self._known.items():
            for text, label_set in known.items():
                if not changed.isdisjoint(label_set.entities):
                    self._tag(label_set, scope, parse_labels(text))

    def end_page(self) -> None:
        """Drops the table through which the label sets of one page share their equal tags and quota labels."""
        self._shared = {}

    def tags_of(self, scope: TagScope, labels: dict[str, str]) -> tuple[list[str], str] | None:
        """Returns the tags and the hostname that the plain path gives these labels, or None if it drops them."""
        pipeline = self._pipeline
        metric = self._metrics.get(scope.type) or self._metrics.setdefault(scope.type, Metric('any', '', scope.type))
        metric.samples = [Sample(metric.name, labels, 0)]
        try:
            tagged = list(pipeline.tag_samples(metric, scope))
        except ValueError:  # A bound or a quantile is not a number.
            raise IrregularLine from None
        if not tagged:
            return None
        [(_, tags, hostname)] = tagged
        check = pipeline.check
        return list(map(check.degeneralise_tag, tags)) if check.disable_generic_tags else tags, hostname

    def _tag(self, label_set: LabelSet, scope: TagScope, labels: dict[str, str]) -> None:
        tagged = self.tags_of(scope, labels)
        if tagged is None:
            label_set.excluded = True
        else:
            tags, label_set.hostname = tagged
            label_set.tags = tuple(map(self._shared.setdefault, tags, tags))
