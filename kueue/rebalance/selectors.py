"""Label selectors, as hashable values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

Labels = Mapping[str, str]
T = TypeVar('T')


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case 'In':
                return value in self.values
            case 'NotIn':
                return value not in self.values
            case 'Exists':
                return value is not None
            case 'DoesNotExist':
                return value is None
        try:
            difference = int(value or '') - int(self.values[0])
        except (ValueError, IndexError):
            return False
        return {'Gt': difference > 0, 'Lt': difference < 0}.get(self.operator, False)


Selector = tuple[Requirement, ...]
NOTHING: Selector = (Requirement('', 'In'),)


def selector(raw: Mapping[str, Any] | None) -> Selector:
    """An absent selector selects nothing, and an empty one everything."""
    if raw is None:
        return NOTHING
    return (
        *(Requirement(key, 'In', (value,)) for key, value in (raw.get('matchLabels') or {}).items()),
        *(
            Requirement(e['key'], e['operator'], tuple(e.get('values') or ()))
            for e in raw.get('matchExpressions') or ()
        ),
    )


def matches(requirements: Selector, labels: Labels) -> bool:
    return all(requirement.holds(labels) for requirement in requirements)


class SelectorIndex(Generic[T]):
    """Finds the items whose selector matches some labels, without trying every one."""

    def __init__(self) -> None:
        self._by_label: defaultdict[tuple[str, str] | None, list[tuple[Selector, T]]] = defaultdict(list)

    def add(self, requirements: Selector, item: T) -> None:
        needed = next((r for r in requirements if r.operator == 'In'), None)
        for label in {(needed.key, value) for value in needed.values} if needed else (None,):
            self._by_label[label].append((requirements, item))

    def selecting(self, labels: Labels) -> Iterator[T]:
        for label in (None, *labels.items()):
            for requirements, item in self._by_label.get(label, ()):
                if matches(requirements, labels):
                    yield item
