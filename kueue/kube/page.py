"""One page of a list, cut into its items before any of them is decoded.

Decoding a page whole is simpler, but it builds so many containers at once that the garbage collector costs more than
the decoder. And an instance that may not watch lists on every run, although few Workloads have changed. When the
page is cut first, each item is freed before the next is decoded, and an item whose bytes were on the last list is
not decoded at all. That makes a first list about three times cheaper, and a repeated one about ten times.

The cut relies on the API server writing every item of a list with the same first bytes:

    {"items":[{"apiVersion":"...","kind":"Workload","metadata":...},{"apiVersion":"...","kind":"Workload","metadata":...

Built-in kinds, such as Pods, start with `{"metadata":{"name":` instead.
No JSON string can hold those bytes, because its quotes would be escaped. A page that is written in any other way is
decoded whole, with the same result.
"""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

import orjson

# Drops the parts of an item's JSON that its reader has no use for.
Trim = Callable[[bytes], bytes]

_FIRST_ITEM = re.compile(
    rb"""
    "items":(?P<space>\ ?)\[  # Some writers put a space after each colon and comma.
    (?P<opening>
        \{"apiVersion":\ ?"[^"]+",\ ?"kind":\ ?"\w+",\ ?"metadata":
        | \{"metadata":\ ?\{"name":
    )
    """,
    re.VERBOSE,
)
_FIRST_ITEM_WITHIN_BYTES = 4096
_FIELD_SET_START, _FIELD_SET_END = b',"fieldsType":"FieldsV1","fieldsV1":{', b'},"manager":"'


class ListPage:
    """The items and the list metadata of one reply. Making one raises ValueError unless the body is a whole list."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._opening = b''
        # The first and the last item are decoded with the envelope around them. Those between stay bytes.
        self._inner_items: list[bytes] = []
        envelope = self._cut(body) or orjson.loads(body)
        if not (isinstance(envelope, dict) and isinstance(envelope.get('metadata'), dict)):
            raise ValueError('the reply is not a list')
        if 'items' not in envelope or not isinstance(envelope['items'], list | None):
            raise ValueError('the reply has no items')
        self.metadata: dict[str, Any] = envelope['metadata']
        self._outer_items: list[Any] = envelope['items'] or []

    def __len__(self) -> int:
        return len(self._outer_items) + len(self._inner_items)

    def items(self, known: Container[int] = (), trim: Trim | None = None) -> Iterator[tuple[int, Any]]:
        """Yields each item after a fingerprint of its content. An item whose fingerprint is `known` comes as None.

        `trim` only saves time. Some items are decoded without it, and so is any that it leaves invalid.
        The default is `without_field_sets`.
        """
        trim = trim or without_field_sets
        yield from _fingerprinted(self._outer_items[:1], known)
        for position, text in enumerate(self._inner_items, 1):
            fingerprint = hash(text)
            if fingerprint in known:
                yield fingerprint, None
            elif item := _parse(trim(self._opening + text)) or _parse(self._opening + text):
                yield fingerprint, item
            else:
                # This item embeds an object of its own kind, so a cut went through it. The rest is decoded whole.
                yield from _fingerprinted(orjson.loads(self._body)['items'][position:], known)
                return
        yield from _fingerprinted(self._outer_items[1:], known)

    def _cut(self, body: bytes) -> Any:
        """Sets the inner items aside and returns the rest decoded, or returns None if the page cannot be cut."""
        first = _FIRST_ITEM.search(body, 0, _FIRST_ITEM_WITHIN_BYTES)
        if first is None:
            return None
        separator = b',' + first['space'] + first['opening']
        head, *others = body.split(separator)
        envelope = _parse(head + separator + others[-1]) if others else None
        # If the first or the last item embeds others, what is left may be valid and still not be those two.
        if not (isinstance(envelope, dict) and len(envelope.get('items') or ()) == 2):
            return None
        self._opening, self._inner_items = first['opening'], others[:-1]
        return envelope


def without_field_sets(text: bytes) -> bytes:
    """Returns a custom resource's JSON without `managedFields[].fieldsV1`, or any other JSON as it is.

    Those sets say which writer owns which field. Nothing reads them, and they are a third of the cost of parsing. The
    server sorts a custom resource's keys, so `manager` follows each set, and no key inside a set has that name.
    """
    head, *rests = text.split(_FIELD_SET_START)
    parts = [head]
    for rest in rests:
        end = rest.find(_FIELD_SET_END)
        if end < 0:
            return text
        parts.append(rest[end + 1 :])
    return b''.join(parts)


def _parse(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def _fingerprinted(items: Iterable[Any], known: Container[int]) -> Iterator[tuple[int, Any]]:
    for item in items:
        try:
            fingerprint = hash((item['metadata']['uid'], item['metadata']['resourceVersion']))
        except (LookupError, TypeError):
            fingerprint = hash(orjson.dumps(item))
        yield fingerprint, None if fingerprint in known else item
