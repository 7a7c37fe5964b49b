"""Plans most of a histogram by copying: a bucket's line differs from the one before only in its bound and count."""

import re
from functools import lru_cache

from datadog_checks.base.checks.openmetrics.v2.labels import canonicalize_numeric_label

from .recorder import Plan, Series

BOUND_LABEL = 'upper_bound'

# A finite bound and an ordinary count.
_TAIL = re.compile(rb'([\d.]{1,30}(?:e[+-]\d\d)?)"\} (\d{1,18}|\d(?:\.\d+)?e\+0\d)\n')


def plan_by_copying(plan: Plan, lines: list[bytes]) -> list[Series] | None:
    """Right only where no option treats one bound differently from another."""
    firsts: list[bytes] = []
    runs: list[list[tuple[bytes, ...]]] = []  # for each first line, its bound and count and those of its copies
    last_stem = None
    for line in lines:
        stem, _, tail = line.rpartition(b'le="')
        bucket = _TAIL.fullmatch(tail) if stem.endswith((b',', b'{')) else None
        if not bucket or stem != last_stem:
            firsts.append(line)
            runs.append([])
            last_stem = stem if bucket else None
        if bucket:
            runs[-1].append(bucket.groups())
    planned = plan(firsts)
    if planned is None:
        return None
    return [series for first, run in zip(planned, runs, strict=True) for series in _with_copies(first, run)]


def _with_copies(first: Series, run: list[tuple[bytes, ...]]) -> list[Series]:
    copies = [Series(float(count), first.answers) for _, count in run[1:]]
    if copies and first.name:
        at = first.tags.index(_bound_tag(run[0][0]))
        before, after = first.tags[:at], first.tags[at + 1 :]
        for copy, (bound, _) in zip(copies, run[1:], strict=True):
            copy.type, copy.name, copy.hostname = first.type, first.name, first.hostname
            copy.tags = (*before, _bound_tag(bound), *after)
    return [first, *copies]


@lru_cache(maxsize=512)
def _bound_tag(bound: bytes) -> str:
    return f'{BOUND_LABEL}:{canonicalize_numeric_label(bound)}'
