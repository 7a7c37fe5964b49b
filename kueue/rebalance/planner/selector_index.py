"""Finds the selectors that match a pod without trying every one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

from ...model.selectors import Labels, Selector, matches

T = TypeVar('T')


class SelectorIndex(Generic[T]):
    """Items with a label selector each, filed under a label that the selector requires, or under None."""

    def __init__(self) -> None:
        self._by_label: defaultdict[tuple[str, str] | None, list[tuple[Selector, T]]] = defaultdict(list)

    def add(self, selector: Selector, item: T) -> None:
        required = next((requirement for requirement in selector if requirement.operator == 'In'), None)
        for label in {(required.key, value) for value in required.values} if required else (None,):
            self._by_label[label].append((selector, item))

    def selecting(self, labels: Labels) -> Iterator[T]:
        """Yields the items whose selector matches the labels."""
        for label in (None, *labels.items()) if self._by_label else ():
            for selector, item in self._by_label.get(label, ()):
                if matches(selector, labels):
                    yield item
