"""The samples of one family, kept from one page to the next."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import compress, count
from operator import ne, not_
from typing import Any, NamedTuple, cast

from .label_sets import IrregularLine, LabelSet
from .lines import CachedSample, LineReader
from .rules import Rule

# If more lines than this differ from the line in their place on the last page, the lines have probably moved.
_MOST_CHANGED_IN_PLACE = 0.2


class FamilySamples(NamedTuple):
    """A family's samples on one page, and those among them that may have changed since the last."""

    all: list[CachedSample]
    changed: list[CachedSample]


class FamilyCache:
    """Reads only the lines that the last page did not have. After an IrregularLine it must not be used again.

    A line is known by its 64-bit hash, since the text of a large page would take more memory than all else here.
    """

    def __init__(self, reader: LineReader, *, rereads_all: bool = False) -> None:
        """`rereads_all` is for a family in which an unchanged line can come to mean something else."""
        self._reader, self._rereads_all = reader, rereads_all
        self._hashes = array('q')
        self._samples: list[CachedSample] = []  # There is one for each hash.

    def update(self, lines: Iterable[bytes]) -> FamilySamples:
        """Takes the family's lines on a new page. It goes through them twice."""
        if self._rereads_all:
            self._samples = list(map(self._reader.read, lines))
            return FamilySamples(self._samples, self._samples)
        hashes = array('q', map(hash, lines))
        if hashes == self._hashes:
            return FamilySamples(self._samples, [])
        samples, is_new = self._carry_over(hashes)
        changed = list(map(self._reader.read, compress(lines, is_new)))
        for index, sample in zip(compress(count(), is_new), changed, strict=True):
            samples[index] = sample
        self._hashes, self._samples = hashes, samples
        return FamilySamples(samples, changed)

    def _carry_over(self, hashes: 'array[int]') -> tuple[list[Any], list[bool]]:
        """Returns a list with each known line's sample in its place, and for each line whether it has to be read."""
        if len(hashes) == len(self._hashes):
            differs = list(map(ne, hashes, self._hashes))
            if differs.count(True) <= len(hashes) * _MOST_CHANGED_IN_PLACE:
                return self._samples, differs
        known = dict(zip(self._hashes, self._samples, strict=True))
        samples = list(map(known.get, hashes))
        return samples, list(map(not_, samples))


class _Buckets(NamedTuple):
    """The buckets of one label set, as the page has them and as they are sent."""

    cumulative: list[CachedSample]
    differences: list[CachedSample]


class NonCumulativeCache(FamilyCache):
    """The cache of a histogram whose buckets are sent less the bucket below, as counts or as a distribution."""

    def __init__(self, reader: LineReader, bucket_rule: Callable[[float, float | None], Rule]) -> None:
        """`bucket_rule` takes a bound and the next lower one."""
        super().__init__(reader)
        self._bucket_rule = cache(bucket_rule)
        self._buckets: dict[LabelSet, _Buckets] = {}

    def update(self, lines: Iterable[bytes]) -> FamilySamples:
        result = FamilySamples([], [])
        by_label_set: dict[LabelSet, list[CachedSample]] = defaultdict(list)
        for sample in super().update(lines).all:
            (result.all if sample.rule.bound is None else by_label_set[sample.label_set]).append(sample)
        last_page, self._buckets = self._buckets, {}
        for label_set, cumulative in by_label_set.items():
            buckets = last_page.get(label_set) or _Buckets([], [])
            if buckets.cumulative != cumulative:
                sent = {sample.rule: sample.value for sample in buckets.differences}
                buckets = _Buckets(cumulative, self._differences(cumulative))
                result.changed.extend(sample for sample in buckets.differences if sent.get(sample.rule) != sample.value)
            self._buckets[label_set] = buckets
            result.all.extend(buckets.differences)
        return result

    def _differences(self, cumulative: list[CachedSample]) -> list[CachedSample]:
        counts = {cast(float, sample.rule.bound): sample.value for sample in cumulative}
        if len(counts) < len(cumulative):
            raise IrregularLine
        label_set, bounds = cumulative[0].label_set, sorted(counts)
        return [
            CachedSample(
                self._bucket_rule(bound, below),
                label_set,
                counts[bound] if below is None else counts[bound] - counts[below],
                label_set.turn,
            )
            for below, bound in zip([None, *bounds], bounds, strict=False)
        ]
