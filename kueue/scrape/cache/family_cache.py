"""The samples of one family, kept from one page to the next."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import compress, count
from operator import ne
from typing import Any, NamedTuple, cast

from .label_sets import IrregularLine, LabelSet
from .lines import CachedSample, LineReader
from .rules import Rule

# If a larger part of a block differs from the last page, its lines have probably moved, and are looked for further on.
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
        self._samples: list[Any] = []  # There is one for each hash. Only during an update can one be None.

    def update(self, blocks: Iterable[list[bytes]]) -> FamilySamples:
        """Takes the family's lines on a new page, and overwrites each that differs from the line that was there."""
        if self._rereads_all:
            self._samples = [self._reader.read(line) for block in blocks for line in block]
            return FamilySamples(self._samples, self._samples)
        changed: list[CachedSample] = []
        elsewhere: dict[int, CachedSample] = {}  # The old samples by hash. It is filled only once lines have moved.
        start = 0
        for block in blocks:
            hashes, end = list(map(hash, block)), start + len(block)
            differing = _differing_indexes(hashes, self._hashes[start:end].tolist())
            if not elsewhere and len(differing) > len(block) * _MOST_CHANGED_IN_PLACE:
                elsewhere = dict(zip(self._hashes[start:], self._samples[start:], strict=True))
            self._samples.extend([None] * (end - len(self._samples)))
            self._hashes.fromlist([0] * (end - len(self._hashes)))
            for index in differing:
                sample = elsewhere.get(hashes[index])
                if sample is None:
                    sample = self._reader.read(block[index])
                    changed.append(sample)
                self._hashes[start + index], self._samples[start + index] = hashes[index], sample
            start = end
        del self._hashes[start:], self._samples[start:]
        return FamilySamples(self._samples, changed)


def _differing_indexes(new: list[int], old: list[int]) -> list[int]:
    """Returns the indexes at which `new` differs from `old`, which may be shorter."""
    if new == old:
        return []
    return [*compress(count(), map(ne, new, old)), *range(len(old), len(new))]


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

    def update(self, blocks: Iterable[list[bytes]]) -> FamilySamples:
        result = FamilySamples([], [])
        by_label_set: dict[LabelSet, list[CachedSample]] = defaultdict(list)
        for sample in super().update(blocks).all:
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
