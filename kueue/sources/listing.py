"""A list that is read again and again, of which only the changed objects are decoded."""

from collections.abc import Callable
from typing import Generic, TypeVar

from ..kube.client import Client, Json

T = TypeVar('T')

# What a decoder raises for an object that does not have the expected shape.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


class CachedList(Generic[T]):
    """Lists one kind of object as records, and leaves out malformed ones. One thread uses it at a time."""

    def __init__(self, client: Client, decode: Callable[[Json], T]) -> None:
        self._client, self._decode = client, decode
        self._by_path: dict[str, dict[tuple[str, str], T]] = {}

    def read(self, path: str) -> list[T]:
        """Return the records. That of an object with the same UID and version as last time is the same record."""
        known, versions, records = self._by_path.get(path, {}), {}, []
        for raw in self._client.items(path):
            try:
                version = raw['metadata'].get('uid'), raw['metadata'].get('resourceVersion')
                record = known.get(version) or self._decode(raw)
            except MALFORMED:
                continue
            records.append(record)
            if all(version):
                versions[version] = record
        self._by_path[path] = versions
        return records
