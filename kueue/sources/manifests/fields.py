"""Access to the fields of a manifest that checks their types.

The API server has validated whatever the other decoders see, but nobody has validated a file. Each error names the
object and the path of the field. It quotes no value that could come from a pod's environment.
"""

import difflib
from collections.abc import Collection, Iterator
from typing import Any, NoReturn

from ...problem import Problem
from ...text import shorten
from ..quantity import milli

LARGEST_INT32 = 2**31 - 1
_LONGEST_QUOTE = 60
# `limit` is as close as this to `limits`, while no two real fields of one object are.
_MISSPELLING_SIMILARITY = 0.85


class Field:
    """One value in a manifest, with its place. A field that is absent or null has the value None."""

    def __init__(self, value: object, where: str, path: str = '') -> None:
        self.value, self.where, self.path = value, where, path

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> 'Field':
        path = f'{self.path}.{key}' if self.path else key
        return Field(self.mapping().get(key), self.where, path)

    def refuse(self, complaint: str, remedy: str = 'Correct the file.') -> NoReturn:
        """Raise the error for this field. `complaint` follows its path, as in "must be a list"."""
        raise Problem(f'{self.where}: {self.path or "it"} {complaint}', remedy)

    def required(self) -> 'Field':
        """Return this field, which must be there and must not be empty."""
        if self.value in (None, '', [], {}):
            self.refuse('is missing', 'Add it, and check the indentation around it.')
        return self

    def mapping(self) -> dict[str, Any]:
        """Return the fields below this one."""
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            self.refuse('must be a set of `key: value` lines', 'Check the indentation, and the space after each colon.')
        return self.value

    def each(self) -> Iterator['Field']:
        """Yield the items of a list."""
        if not isinstance(self.value, list | None):
            self.refuse('must be a list', 'Start each item with a dash.')
        for index, item in enumerate(self.value or ()):
            yield Field(item, self.where, f'{self.path}[{index}]')

    def text(self) -> str | None:
        """Return a string. An empty one counts as absent, as it does in Kubernetes."""
        if not isinstance(self.value, str | None):
            self.refuse('must be a string', 'Put it in quotes.')
        return self.value or None

    def texts(self) -> dict[str, str]:
        """Return labels, annotations or a node selector."""
        return {key: self[key].text() or '' for key in self.mapping()}

    def flag(self, default: bool) -> bool:
        """Return a boolean."""
        if not isinstance(self.value, bool | None):
            self.refuse('must be true or false', 'Write it without quotes.')
        return default if self.value is None else self.value

    def number(self, least: int = 0) -> int | None:
        """Return a 32-bit whole number."""
        if self.value is None:
            return None
        number = self.value if isinstance(self.value, int | float) and not isinstance(self.value, bool) else None
        if number is None or not least <= number <= LARGEST_INT32 or number % 1:
            complaint = f'must be a whole number from {least:,} to {LARGEST_INT32:,}, and is {self.quoted()}'
            self.refuse(complaint, 'Write it in digits, without quotes.')
        return int(number)

    def number_in_text(self) -> int | None:
        """Return a number above zero that is held in a label or an annotation."""
        if (text := self.text()) is None:
            return None
        if not (text.isascii() and text.isdecimal() and len(text) <= 10 and 0 < int(text) <= LARGEST_INT32):
            self.refuse(f'is {self.quoted()}, which is not a whole number above 0')
        return int(text)

    def quantity(self) -> str:
        """Return a Kubernetes quantity that is not negative, as a string."""
        text = str(self.value).strip() if type(self.value) in (str, int, float) else ''
        try:
            is_valid = milli(text) >= 0
        except (ValueError, ArithmeticError):
            is_valid = False
        if not is_valid:
            self.refuse(f'is {self.quoted()}, which is not a quantity', 'Write it as in 2, 500m or 16Gi.')
        return text

    def quantities(self) -> dict[str, str]:
        """Return a quantity for each resource."""
        return {resource: self[resource].quantity() for resource in self.mapping()}

    def quoted(self) -> str:
        """Quote a scalar for an error."""
        if isinstance(self.value, dict | list | None):
            return 'empty' if not self.value else 'a collection'
        return f'"{shorten(str(self.value), _LONGEST_QUOTE)}"'

    def refuse_strays(self, expected: Collection[str], from_elsewhere: Collection[str] = ()) -> 'Field':
        """Return this field, unless it has a key that would change the verdict if it were spelt or indented right.

        Kubernetes refuses such a key. Any other unknown key is let through, since it may be from a later release.
        """
        for key in self.mapping().keys() - set(expected):
            if key in from_elsewhere:
                self[key].refuse('does not belong there', 'Check its indentation.')
            for meant in difflib.get_close_matches(key, expected, 1, _MISSPELLING_SIMILARITY):
                self[key].refuse('is not a field', f'Did you mean {meant}?')
        return self
