"""A dictionary that survives in a store of strings whose writes are not atomic, at a cost that follows its changes.

A snapshot is followed by numbered segments of changes. A small head names both, and has the changes not yet sealed
into a segment. Heads and snapshots each alternate between two keys, and a head is written after all that it names,
so a torn write leaves the previous state whole. A snapshot is packed in batches, so that neither saving nor loading
ever holds all of it as JSON.
"""

import base64
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, Protocol

import orjson

FORMAT = 2
READABLE_FORMATS = ('1', '2')
SEGMENTS = 32
_SMALLEST_SEGMENT = 100
_BATCH_SIZE = 250
_HEADS = ('head0', 'head1')
_FASTEST_COMPRESSION = 1

Entries = dict[str, Any]  # Among changes, None is a removal.
Entry = tuple[str, Any]


class KeyValues(Protocol):
    """Strings by key. A key that was never written reads as empty."""

    def read(self, key: str) -> str: ...
    def write(self, key: str, value: str) -> None: ...


class Unreadable(Exception):
    """What is stored cannot be used. The message completes a sentence that starts with "The checkpoint"."""


class Saved(NamedTuple):
    """A stored dictionary. Its entries are read on demand, since the summary may say that they are too old."""

    summary: Any
    entries: Callable[[], Iterator[Entry]]


def pack(value: object) -> str:
    compressed = zlib.compress(orjson.dumps(value, default=tuple), _FASTEST_COMPRESSION)
    return f'{FORMAT}:{base64.b64encode(compressed).decode()}'


def unpack(text: str) -> Any:
    version, _, body = text.partition(':')
    if version.isdecimal() and version not in READABLE_FORMATS:
        raise Unreadable(f'has format {version[:10]}, and this release reads formats up to {FORMAT}')
    try:
        return orjson.loads(zlib.decompress(base64.b64decode(body)))  # zlib's checksum finds a torn body.
    except (ValueError, zlib.error):
        raise Unreadable('is damaged') from None


class Journal:
    """Saves and loads the dictionary. One thread uses it at a time."""

    def __init__(self, store: KeyValues) -> None:
        self._store = store
        self._head: dict[str, Any] | None = None

    def load(self) -> Saved | None:
        head = self._newest_head()
        return Saved(head['summary'], lambda: self._entries(head)) if head else None

    def save(self, summary: object, changes: Entries, size: int, everything: Callable[[], Iterable[Entry]]) -> None:
        """Stores the changes since the last save. `size` is about how many entries there are in all."""
        head, self._head = self._head, None  # After a failed write, the next save makes a new snapshot.
        if head:
            head['tail'] |= changes
            if len(head['tail']) >= max(size // SEGMENTS, _SMALLEST_SEGMENT):
                if head['segments'] < SEGMENTS:
                    self._store.write(f'segment{head["segments"]}', pack([head['chain'], head['tail']]))
                    head |= {'segments': head['segments'] + 1, 'tail': {}}
                else:
                    head = None
        head = head or self._snapshot(everything())
        head |= {'serial': head['serial'] + 1, 'summary': summary}
        self._store.write(_HEADS[head['serial'] % 2], pack(head))
        self._head = head

    def detach(self) -> None:
        """Makes the next save start over, because changes will go unsaved or someone else will write."""
        self._head = None

    def heads(self) -> list[str]:
        """Returns the stored heads as they are. Every save changes one."""
        return [self._store.read(key) for key in _HEADS]

    def erase(self) -> None:
        """Empties the heads, which even a full disk allows."""
        for key in _HEADS:
            self._store.write(key, '')

    def _snapshot(self, entries: Iterable[Entry]) -> dict[str, Any]:
        try:
            previous = self._newest_head()
        except Unreadable:
            previous = None
        serial, slot = (previous['serial'], 1 - previous['snapshot']) if previous else (0, 0)
        chain, remaining, batches = uuid.uuid4().hex, iter(entries), []
        while batch := dict(islice(remaining, _BATCH_SIZE)):
            batches.append(pack([chain, batch]))
        self._store.write(f'snapshot{slot}', ' '.join(batches))
        return {'serial': serial, 'snapshot': slot, 'batches': len(batches), 'chain': chain, 'segments': 0, 'tail': {}}

    def _newest_head(self) -> dict[str, Any] | None:
        heads, fault = [], None
        for text in filter(None, self.heads()):
            try:
                heads.append(unpack(text))
            except Unreadable as error:
                fault = error
        if fault and not heads:
            raise fault
        return max(heads, key=lambda head: head['serial'], default=None)

    def _entries(self, head: dict[str, Any]) -> Iterator[Entry]:
        changes: Entries = {}
        for number in range(head['segments']):
            changes |= _part(self._store.read(f'segment{number}'), head['chain'])
        changes |= head['tail']
        batches = self._store.read(f'snapshot{head["snapshot"]}').split()
        if len(batches) != head.get('batches', 1):  # Format 1 has a single batch.
            raise Unreadable('is damaged')
        for batch in batches:
            yield from (entry for entry in _part(batch, head['chain']).items() if entry[0] not in changes)
        yield from ((key, value) for key, value in changes.items() if value is not None)


def _part(text: str, chain: str) -> Entries:
    """Unpacks a batch or a segment, which has to belong to the snapshot that the head names."""
    stored_chain, entries = unpack(text)
    if stored_chain != chain:
        raise Unreadable('was written by two instances at once')
    return dict(entries)
