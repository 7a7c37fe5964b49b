"""Splits a YAML or JSON file into the Kubernetes objects that it holds.

An error gives a line's number and never its text, which could be a secret from a pod's environment.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import yaml

from ...kube.listing import MALFORMED
from ...problem import Problem
from ...text import shorten
from .fields import Field

MAX_FILE_BYTES = 4 << 20
MAX_OBJECTS = 2000
MAX_DEPTH = 100
MAX_VALUES = 500_000  # Aliases count as often as they are used, so that a small file cannot expand without end.
_LONGEST_NAME = 253
_JSON_SPACE = re.compile(r'[ \t\r\n]*')
# The parser's own words do not point at these, and some cannot be seen in an editor.
_SYNTAX_REMEDIES = {
    '```': 'Remove the Markdown fence.',
    '{{': 'Render the template first, as with `helm template`.',
    '\t': 'Indent with spaces, not with tabs.',
    '\N{NO-BREAK SPACE}': 'Replace the no-break spaces, which come with text that is copied from a web page.',
    '//': 'JSON has no comments, and those of YAML start with #.',
}


class Manifest(NamedTuple):
    """One object of a file. `group` is its API group, which is empty for the core group."""

    group: str
    kind: str
    name: str
    root: Field


def read_manifests(stream: BinaryIO, file_name: str) -> list[Manifest]:
    """Read every object of a file, in order. Lists are replaced by their items, and empty documents are skipped."""
    data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise Problem(
            f'{file_name} is larger than {MAX_FILE_BYTES >> 20} MiB', 'Split it, or check that it is the file.'
        )
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b'\n', 0, error.start) + 1
        raise Problem(f'{file_name}, line {line}: this is not UTF-8 text', 'Save the file as UTF-8.') from None
    documents = [document for document in _json_values(text) or _yaml_values(text, file_name) if document is not None]
    return [
        manifest
        for number, document in enumerate(documents, 1)
        for manifest in _objects(Field(document, f'{file_name}, document {number}'), file_name)
    ]


def _objects(root: Field, file_name: str, implied_by_list: tuple[str, str] | None = None) -> Iterator[Manifest]:
    """The API server leaves the version and the kind out of the items of a typed list, such as a JobList."""
    if not isinstance(root.value, dict):
        root.refuse('is not a Kubernetes object', 'Give manifests, each with an apiVersion and a kind.')
    if implied_by_list and not root['kind']:
        version, kind = implied_by_list
    else:
        kind, version = str(root['kind'].required().text()), str(root['apiVersion'].required().text())
    if kind.endswith('List') and 'items' in root.value:
        implied = (version, kind.removesuffix('List')) if kind != 'List' else None
        for item in root['items'].each():
            yield from _objects(item, file_name, implied)
        return
    metadata = root['metadata']
    name = metadata['name'].text() or metadata['generateName'].text()
    if not name or len(name) > _LONGEST_NAME:
        metadata['name'].required().refuse(f'is longer than {_LONGEST_NAME} characters')
    where = f'{file_name}, {shorten(kind, _LONGEST_NAME)} {name}'
    yield Manifest(version.rpartition('/')[0], kind, name, Field(root.value, where))


def _json_values(text: str) -> list[object]:
    """Parse one JSON value after another, as `jq` prints them. The result is empty if the text is anything else."""
    decoder, values, at = json.JSONDecoder(object_pairs_hook=_json_object), [], 0
    try:
        while (space := _JSON_SPACE.match(text, at)) and space.end() < len(text):
            value, at = decoder.raw_decode(text, space.end())
            values.append(value)
        json.dumps(values, ensure_ascii=False).encode()  # An escape may stand for half a character.
    except (ValueError, RecursionError):  # JSON is also YAML, whose parser says where the mistake is.
        return []
    return values


def _json_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError('a key is repeated')
    return fields


def _yaml_values(text: str, file_name: str) -> list[object]:
    try:
        _check_size(text)
        return list(yaml.load_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        cause = f'{file_name}, line {line + 1}: {shorten(str(error.problem), _LONGEST_NAME)}'
        raise Problem(cause, error.note or _syntax_remedy(text, line)) from None
    except (yaml.YAMLError, *MALFORMED):  # The latter come from a value that does not suit its tag.
        raise Problem(f'{file_name} is not YAML or JSON', 'Check that it is the right file.') from None


def _syntax_remedy(text: str, line: int) -> str:
    """The parser often fails on the line after the mistake."""
    nearby = '\n'.join(text.splitlines()[max(line - 1, 0) : line + 1]).replace('://', '')
    remedies = (remedy for sign, remedy in _SYNTAX_REMEDIES.items() if sign in nearby)
    return next(remedies, 'Check the indentation, quotes and brackets on that line and the one before.')


def _check_size(text: str) -> None:
    """Refuse what would overflow the parser's stack or fill the memory, before any of it is built."""
    total = documents = 0
    open_collections: list[tuple[str | None, int]] = []  # Each has its anchor, and the total at its start.
    size_of_anchor: dict[str | None, int] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            is_recursive = any(anchor == event.anchor for anchor, _ in open_collections)
            total += MAX_VALUES if is_recursive else size_of_anchor.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            size_of_anchor[anchor] = total - start
        elif isinstance(event, yaml.NodeEvent):
            if isinstance(event, yaml.CollectionStartEvent):
                documents += not open_collections
                open_collections.append((event.anchor, total))
            total += 1
        if len(open_collections) > MAX_DEPTH:
            raise _yaml_error(f'it is nested more than {MAX_DEPTH} levels deep', event.start_mark, 'Check the file.')
        if documents > MAX_OBJECTS:
            raise _yaml_error(f'it has more than {MAX_OBJECTS:,} objects', event.start_mark, 'Split the file.')
        if total > MAX_VALUES:
            raise _yaml_error(
                f'it expands to more than {MAX_VALUES:,} values', event.start_mark, 'Split it, or check its aliases.'
            )


def _yaml_error(problem: str, mark: Any, remedy: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark, note=remedy)


class _Loader(yaml.CSafeLoader):
    """Reads YAML as kubectl does: keys are strings that may not repeat, and a date is a string."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys: Counter[str] = Counter()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != '<<':
                keys[key.value] += 1
                if keys[key.value] > 1:
                    remedy = 'Keep one of them, or put a line with --- between two objects.'
                    raise _yaml_error(f'{key.value} is given twice', key.start_mark, remedy)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


for _tag in ('timestamp', 'value'):
    _Loader.add_constructor(f'tag:yaml.org,2002:{_tag}', lambda loader, node: node.value)
