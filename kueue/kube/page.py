"""One page of a list, decoded an item at a time.

Decoding a page whole builds so many containers at once that the garbage collector costs as much as the decoder.
Apart, each item is gone before the next, and one whose bytes were on the last list need not be decoded at all.
"""

import re
from collections.abc import Container, Iterator
from typing import Any

import orjson

# How the API server starts each custom resource. No JSON string can hold this, since its quotes would be escaped.
_OPENING = re.compile(rb'"items":\[(\{"apiVersion":"[^"]+","kind":"\w+","metadata":)')
_FIELD_SET, _AFTER_FIELD_SET = b',"fieldsType":"FieldsV1","fieldsV1":{', b'},"manager":"'


def without_field_sets(text: bytes) -> bytes:
    """A custom resource's JSON less managedFields[].fieldsV1, which nothing reads and which is half of the decoding.

    Keys come sorted, so `manager` is next, and inside a field set every key has a prefix.
    """
    first, *pieces = text.split(_FIELD_SET)
    ends = [piece.find(_AFTER_FIELD_SET) + 1 for piece in pieces]
    return b''.join([first, *[piece[end:] for piece, end in zip(pieces, ends, strict=True)]]) if all(ends) else text


class ListPage:
    def __init__(self, body: bytes) -> None:
        """Raises ValueError unless `body` is a whole list."""
        self._body, self._opening = body, b''
        self._middle: list[bytes] = []
        frame = None
        if found := _OPENING.search(body, 0, 4096):
            self._opening = found[1]
            pieces = body.split(b',' + self._opening)
            if len(pieces) > 2:
                frame = _loaded(pieces[0] + b',' + self._opening + pieces[-1])
                self._middle = pieces[1:-1] if frame else []
        frame = frame or orjson.loads(body)
        if not (isinstance(frame, dict) and isinstance(frame.get('metadata'), dict) and 'items' in frame):
            raise ValueError('not a list')
        self.metadata: dict[str, Any] = frame['metadata']
        self._decoded: list[Any] = frame['items'] or []

    def __len__(self) -> int:
        return len(self._decoded) + len(self._middle)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (item for _, item in self.items() if item is not None)

    def items(self, known: Container[int] = ()) -> Iterator[tuple[int, Any]]:
        """Each item with a fingerprint of its content. One whose fingerprint is `known` comes as None."""
        yield from _fingerprinted(self._decoded[:1], known)
        for position, piece in enumerate(self._middle, 1):
            fingerprint = hash(piece)
            if fingerprint in known:
                yield fingerprint, None
            elif item := _loaded(without_field_sets(self._opening + piece)):
                yield fingerprint, item
            else:  # the cut went through an item that embeds an object of its own kind
                yield from _fingerprinted(orjson.loads(self._body)['items'][position:], known)
                return
        yield from _fingerprinted(self._decoded[1:], known)


def _loaded(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def _fingerprinted(items: list[Any], known: Container[int]) -> Iterator[tuple[int, Any]]:
    for item in items:
        try:
            fingerprint = hash((item['metadata']['uid'], item['metadata']['resourceVersion']))
        except (LookupError, TypeError):
            fingerprint = hash(orjson.dumps(item))
        yield fingerprint, None if fingerprint in known else item
