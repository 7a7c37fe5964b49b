"""Plans most of a histogram by copying: the buckets of a label set differ only in their bound and count."""

import re
from functools import lru_cache

from datadog_checks.base.checks.openmetrics.v2.labels import canonicalize_numeric_label

from .recorder import Plan, Series

BOUND_LABEL = 'upper_bound'

# A finite bound and an ordinary count.
_TAIL = re.compile(rb'([\d.]{1,30}(?:e[+-]\d\d)?)"\} (\d{1,18}|\d(?:\.\d+)?e\+0\d)\n')
_number = lru_cache(maxsize=512)(float)  # equal counts share an object


def plan_by_copying(plan: Plan, lines: list[bytes]) -> list[Series] | None:
    """Right only where no option treats one bound differently from another."""
    originals: dict[bytes, tuple[int, bytes]] = {}  # by label set, the place and bound of its first bucket
    copies: dict[int, tuple[int, bytes, bytes, bytes]] = {}  # by place: the original's two, its own bound and count
    for at, line in enumerate(lines):
        stem, _, tail = line.rpartition(b'le="')
        if stem.endswith((b',', b'{')) and (bucket := _TAIL.fullmatch(tail)):
            if stem in originals:
                copies[at] = (*originals[stem], bucket[1], bucket[2])
            else:
                originals[stem] = at, bucket[1]
    planned = plan([line for at, line in enumerate(lines) if at not in copies])
    if planned is None:
        return None
    parsed, result = iter(planned), list[Series]()
    for at in range(len(lines)):
        if at in copies:
            original, old_bound, bound, count = copies[at]
            result.append(_copy(result[original], _bound_tag(old_bound), _bound_tag(bound), _number(count)))
        else:
            result.append(next(parsed))
    return result


def _copy(original: Series, old_tag: str, new_tag: str, value: float) -> Series:
    copy = Series(value, original.answers)
    if original.name:
        tags = list(original.tags)
        tags[tags.index(old_tag)] = new_tag
        copy.type, copy.name, copy.tags, copy.hostname = original.type, original.name, tuple(tags), original.hostname
    return copy


@lru_cache(maxsize=512)
def _bound_tag(bound: bytes) -> str:
    return f'{BOUND_LABEL}:{canonicalize_numeric_label(bound)}'
