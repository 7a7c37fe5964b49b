"""Wording of numbers and of users' text, for events and terminals alike."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

_CONTROL = re.compile('[\x00-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069]+')
_TAG_LIMIT = 200
_PLAIN = re.compile(r'[-./0-9:A-Z_a-z]*')
_NOT_IN_TAGS = re.compile(r'[^\w\-:./]')


def printable(text: str) -> str:
    """One line with nothing that a terminal or a text direction would act on."""
    return _CONTROL.sub(' ', text)


@lru_cache(maxsize=4096)  # which also shares the strings between series
def tag(key: str, value: object) -> str:
    """One tag, whatever the value holds, within Datadog's limit."""
    return f'{key}:{_NOT_IN_TAGS.sub("_", str(value))}'[:_TAG_LIMIT]


def tags_of(values: Mapping[str, object]) -> tuple[str, ...]:
    """As tag() for each value that is set. Names from Kubernetes need no cleaning, which one search can tell."""
    made = [f'{key}:{value}' for key, value in values.items() if value is not None and value != '']
    if not _PLAIN.fullmatch(''.join(made)) or max(map(len, made), default=0) > _TAG_LIMIT:
        return tuple(tag(*each.split(':', 1)) for each in made)
    return tuple(made)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + '...'


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(round(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f'{days}d {hours}h'
    if hours:
        return f'{hours}h {minutes}m'
    return f'{minutes}m {seconds}s' if minutes else f'{seconds}s'


def quantity(resource: str, amount: float) -> str:
    """An amount in whole units (cores, bytes, devices), with a binary prefix where the resource is bytes."""
    if any(word in resource for word in ('memory', 'storage', 'hugepages')):
        for power, prefix in ((50, 'Pi'), (40, 'Ti'), (30, 'Gi'), (20, 'Mi'), (10, 'Ki')):
            if amount >= 1 << power:
                return f'{amount / (1 << power):.4g}{prefix}'
    return f'{amount:.3f}'.rstrip('0').rstrip('.')


def some(names: Iterable[str], most: int = 10) -> str:
    ordered = sorted(names)
    return ', '.join(ordered[:most]) + (f' and {len(ordered) - most:,} more' if len(ordered) > most else '')
