"""The paged list that the reflector, the pollers and the commands all use.

An item that cannot be decoded never ends a list. It is left out, and named in the result. A list that is cut short
or too long raises, so that a partial list is never taken for the whole.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any, Generic, TypeVar

from .client import Client, Json
from .errors import ApiError
from .page import Trim

T = TypeVar('T')

# Turns a raw object into a record. For an object that it cannot read, it returns None or raises one of MALFORMED.
Decoder = Callable[[Json], T | None]

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
MAX_OBJECTS = 1_000_000
_RETRY_TOO_MANY_SECONDS = 300


@dataclass
class Listing(Generic[T]):
    """One complete and consistent list. An object's key is its UID, or its name if it has none."""

    listed_at: float  # By the cluster's clock. The list shows every write that was made before this time.
    version: str = ''
    records: dict[str, T] = field(default_factory=dict)  # By key, in the server's order, without the `known` ones.
    malformed: dict[str, str] = field(default_factory=dict)  # By key, the "namespace/name" of each one left out.
    fingerprints: dict[int, str] = field(default_factory=dict)  # The key of every object, by a hash of its content.

    @property
    def items(self) -> list[T]:
        return list(self.records.values())


def read_list(
    client: Client,
    path: str,
    decode: Decoder[T],
    query: Mapping[str, object] | None = None,
    *,
    version: str | None = None,
    known: Mapping[int, str] | None = None,
    trim: Trim | None = None,
    on_malformed: Callable[[Json], None] | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Listing[T]:
    """Lists a collection, and decodes its items one at a time.

    With `version`, the list shows the collection as it was at exactly that resourceVersion. `known` takes the
    fingerprints of an earlier list, and objects that have not changed since are not decoded again. `on_progress` is
    called between pages with the number of objects read, and the total as far as the server tells it. `trim` is as in
    `ListPage.items`.
    """
    exact = {'resourceVersion': version, 'resourceVersionMatch': 'Exact'} if version else {}
    unchanged = known or {}

    def read_once() -> Listing[T]:
        listing: Listing[T] = Listing(client.now())
        count = 0
        for page in client.pages(path, {**(query or {}), **exact}):
            listing.version = str(page.metadata.get('resourceVersion') or '')
            count += len(page)
            total = count + (page.metadata.get('remainingItemCount') or 0)
            if total > MAX_OBJECTS:
                raise too_many(path)
            if on_progress and page.metadata.get('continue'):
                on_progress(count, total)
            for fingerprint, raw in page.items(unchanged, trim):
                if fingerprint in unchanged:
                    listing.fingerprints[fingerprint] = unchanged[fingerprint]
                    continue
                key = listing.fingerprints[fingerprint] = uid_of(raw) or name_of(raw)
                if (record := try_decode(decode, raw)) is not None:
                    listing.records[key] = record
                    continue
                listing.malformed[key] = name_of(raw)
                if on_malformed:
                    on_malformed(raw if isinstance(raw, dict) else {})
        return listing

    try:
        return read_once()
    except ApiError as error:
        if error.code != HTTPStatus.GONE or version:
            raise
    # The server compacted its history between two pages. That is routine, and the list starts over once.
    return read_once()


class RepeatedList(Generic[T]):
    """A collection that is listed again and again. Only the objects that changed are decoded anew.

    Each result has all the records. One thread may use it at a time.
    """

    def __init__(self, client: Client, decode: Decoder[T]) -> None:
        self._client, self._decode = client, decode
        self._last: Listing[T] = Listing(0)

    def read(self, path: str, query: Mapping[str, object] | None = None) -> Listing[T]:
        last = self._last
        new = read_list(self._client, path, self._decode, query, known=last.fingerprints)
        whole = replace(new, records={}, malformed={})
        for fingerprint, key in new.fingerprints.items():
            source = last if fingerprint in last.fingerprints else new
            if key in source.records:
                whole.records[key] = source.records[key]
            else:
                whole.malformed[key] = source.malformed[key]
        self._last = whole
        return whole


def try_decode(decode: Decoder[T], raw: Json) -> T | None:
    """Returns the object's record, or None if the object is malformed."""
    try:
        return decode(raw)
    except MALFORMED:
        return None


def too_many(what: str) -> ApiError:
    return ApiError(
        f'{what} has more than {MAX_OBJECTS:,} objects, which is the most that can be read',
        'Have Kueue delete finished Workloads (objectRetentionPolicies), or read fewer namespaces at once: '
        'shard the check with workload_events_namespaces.',
        retry_after=_RETRY_TOO_MANY_SECONDS,
    )


def uid_of(raw: object) -> str:
    return str(_metadata(raw).get('uid') or '')


def version_of(raw: object) -> str:
    return str(_metadata(raw).get('resourceVersion') or '')


def name_of(raw: object) -> str:
    """Returns "namespace/name", or the name alone for an object that belongs to no namespace."""
    metadata = _metadata(raw)
    return '/'.join(str(metadata[key]) for key in ('namespace', 'name') if metadata.get(key)) or '(unnamed)'


def _metadata(raw: object) -> dict[str, Any]:
    metadata = raw.get('metadata') if isinstance(raw, dict) else None
    return metadata if isinstance(metadata, dict) else {}
