"""How the checkpoint stores records: each as a list of values, beside one table of the names of their fields.

Naming the fields once, and not in every record, keeps a checkpoint of 20,000 jobs small and quick to write. A reader
goes by the stored names, so fields may be reordered or removed, and one that is added gets its default.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from sys import intern
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from ...state.history import Run
from ...state.job import FinishedJob, Job
from ..events import Event

Record = TypeVar('Record')
_Convert = Callable[[Any], Any]


def _is_record(hint: Any) -> bool:
    return isinstance(hint, type) and hasattr(hint, '_fields')


def _field_names(*hints: Any) -> dict[str, list[str]]:
    """The fields of each record that these types hold, at any depth, by the name of the record's class."""
    names: dict[str, list[str]] = {}
    for hint in hints:
        if _is_record(hint):
            names |= {hint.__name__: list(hint._fields)} | _field_names(*get_type_hints(hint).values())
        else:
            names |= _field_names(*get_args(hint))
    return names


FIELDS = _field_names(Job, FinishedJob, Event, Run)


class RecordReader:
    """Rebuilds records from their JSON, by the type annotations of their classes.

    `stored_fields` is the FIELDS of the release that wrote them. A damaged value raises a LookupError, a TypeError or a
    ValueError.
    """

    def __init__(self, stored_fields: Mapping[str, Sequence[str]]) -> None:
        self._stored_fields = stored_fields
        self._converters: dict[Any, _Convert | None] = {}
        self._shared: dict[Any, Any] = {}

    def read(self, kind: type[Record], value: Any) -> Record:
        convert = self._converter(kind)
        record: Record = convert(value) if convert else value
        return record

    def _converter(self, hint: Any) -> _Convert | None:
        """Return what makes a value of this type from JSON, or None if JSON gives it as it is."""
        if hint not in self._converters:
            self._converters[hint] = self._new_converter(hint)
        return self._converters[hint]

    def _new_converter(self, hint: Any) -> _Convert | None:
        origin, arguments = get_origin(hint), get_args(hint)
        if hint is str:
            return intern
        if _is_record(hint):
            return self._record_converter(hint)
        if isinstance(hint, type) and issubclass(hint, Enum):
            return hint
        if origin in (Union, UnionType):  # Only "X | None" occurs.
            [present] = [argument for argument in arguments if argument is not NoneType]
            convert = self._converter(present)
            return convert and (lambda value: None if value is None else convert(value))
        if origin is frozenset or (origin is tuple and arguments[-1] is Ellipsis):
            return self._collection_converter(origin, arguments[0])
        if origin is tuple:
            parts = [self._converter(argument) for argument in arguments]
            return lambda values: tuple([part(v) if part else v for part, v in zip(parts, values, strict=True)])
        return None

    def _collection_converter(self, kind: Any, item: Any) -> _Convert:
        convert, empty, shared = self._converter(item), kind(), self._shared

        def collection(values: list[Any]) -> Any:
            if not values:
                return empty
            made = kind(map(convert, values) if convert else values)
            return shared.setdefault((item, made), made)  # Jobs of one shape share their amounts and pod sets again.

        return collection

    def _record_converter(self, kind: Any) -> _Convert:
        hints, stored = get_type_hints(kind), self._stored_fields.get(kind.__name__, ())
        known = [(index, name, self._converter(hints[name])) for index, name in enumerate(stored) if name in hints]
        return lambda values: kind(
            **{name: convert(values[index]) if convert else values[index] for index, name, convert in known}
        )
