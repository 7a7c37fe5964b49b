"""How numbers and users' text are written, in events, tags and terminals alike."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

_CONTROL = re.compile('[\x00-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069]+')
_TAG_LIMIT = 200
_PLAIN = re.compile(r'[-./0-9:A-Z_a-z]*')
_NOT_IN_TAGS = re.compile(r'[^\w\-:./]')


def printable(text: str) -> str:
    """Return the text as one line, with no character that a terminal would act on or that reverses its direction."""
    return _CONTROL.sub(' ', text)


@lru_cache(maxsize=4096)  # Series with the same tag then share its string.
def tag(key: str, value: object) -> str:
    """Make exactly one tag, whatever the value holds, and keep it within Datadog's limit on length."""
    return f'{key}:{_NOT_IN_TAGS.sub("_", str(value))}'[:_TAG_LIMIT]


def tags_of(values: Mapping[str, object]) -> tuple[str, ...]:
    """Make a tag of each value that is set. Kubernetes names need no cleaning, which a single search can tell."""
    made = [f'{key}:{value}' for key, value in values.items() if value is not None and value != '']
    if not _PLAIN.fullmatch(''.join(made)) or max(map(len, made), default=0) > _TAG_LIMIT:
        return tuple(tag(*each.split(':', 1)) for each in made)
    return tuple(made)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + '...'


def duration(seconds: float) -> str:
    """Write a length of time in its two largest units, as in "2h 5m"."""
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
    """List the first names in alphabetical order, and count the rest."""
    ordered = sorted(names)
    return ', '.join(ordered[:most]) + (f' and {len(ordered) - most:,} more' if len(ordered) > most else '')
