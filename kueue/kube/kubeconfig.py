"""Reads kubeconfigs by kubectl's rules: how files merge, which context applies, and what paths are relative to.

The `kubernetes` package has a reader too, but it drops impersonation and other fields in silence, and importing it
takes longer than most commands need for their own work.
"""

import base64
import binascii
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

MAX_BYTES = 16 << 20


class KubeconfigError(Exception):
    """A kubeconfig cannot be used. The text never quotes a value that could be a secret."""


class Entry(NamedTuple):
    """The fields of one cluster, user or context, and the folder that its paths are relative to."""

    fields: Mapping[str, Any]
    folder: Path

    def text(self, key: str) -> str | None:
        value = self.fields.get(key)
        if isinstance(value, Mapping | list):
            raise KubeconfigError(f'{key} must be one value')
        return None if value in (None, '') else str(value)

    def texts(self, key: str) -> list[str]:
        values = self.fields.get(key) or []
        if not isinstance(values, list):
            raise KubeconfigError(f'{key} must be a list')
        return [str(value) for value in values]

    def flag(self, key: str) -> bool:
        """Only true is true, so that a quoted "false" cannot turn verification off."""
        return str(self.fields.get(key)).lower() == 'true'

    def section(self, key: str) -> 'Entry':
        fields = self.fields.get(key) or {}
        if not isinstance(fields, Mapping):
            raise KubeconfigError(f'{key} must be a mapping')
        return Entry(fields, self.folder)

    def sections(self, key: str) -> list['Entry']:
        items = self.fields.get(key) or []
        if not (isinstance(items, list) and all(isinstance(item, Mapping) for item in items)):
            raise KubeconfigError(f'{key} must be a list of mappings')
        return [Entry(item, self.folder) for item in items]

    def path(self, key: str) -> Path | None:
        name = self.text(key)
        return self.folder / name if name else None

    def pem(self, key: str) -> bytes | None:
        """Returns a certificate or key, which is either inline as `KEY-data` or in the file that `KEY` names."""
        if encoded := self.text(f'{key}-data'):
            try:
                return base64.b64decode(''.join(encoded.split()), validate=True)
            except (binascii.Error, ValueError):
                raise KubeconfigError(f'{key}-data is not base64') from None
        path = self.path(key)
        return read_file(path) if path else None


class Context(NamedTuple):
    """The chosen context, with its cluster and user looked up. A context with no user is anonymous."""

    cluster: Entry
    user: Entry
    namespace: str | None


def read_file(path: Path) -> bytes:
    try:
        with path.open('rb') as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise KubeconfigError(f'{path} cannot be read ({error.strerror})') from None
    if len(content) > MAX_BYTES:
        raise KubeconfigError(f'{path} is larger than {MAX_BYTES >> 20} MiB')
    return content


def read_documents(paths: str) -> list[Entry]:
    """Reads each file of a list such as KUBECONFIG. As in kubectl, those that do not exist are left out."""
    files = [Path(name) for name in paths.split(os.pathsep) if name and os.path.exists(name)]
    if not files:
        raise KubeconfigError('there is no such file')
    return [as_document(_parse(read_file(file)), file.absolute().parent) for file in files]


def as_document(content: object, folder: Path) -> Entry:
    if not isinstance(content, Mapping | None):
        raise KubeconfigError('it is not a valid kubeconfig')
    return Entry(content or {}, folder)


def choose_context(documents: list[Entry], name: str | None) -> Context:
    """Returns the context `name`, or else the current one. The first document that sets something wins."""
    name = name or next(filter(None, (document.text('current-context') for document in documents)), None)
    if not name:
        raise KubeconfigError('it has no current-context')
    context = _find(documents, 'context', name)
    if context is None:
        raise KubeconfigError(f'it has no context named {name}')
    cluster = _find(documents, 'cluster', context.text('cluster'))
    if cluster is None:
        raise KubeconfigError(f'it lacks the cluster that the context {name} names')
    user = _find(documents, 'user', context.text('user')) or Entry({}, context.folder)
    return Context(cluster, user, context.text('namespace'))


def _find(documents: Iterable[Entry], kind: str, name: str | None) -> Entry | None:
    for document in documents:
        found = [entry for entry in document.sections(f'{kind}s') if entry.text('name') == name]
        if len(found) > 1:
            raise KubeconfigError(f'it has more than one {kind} named {name}')
        if found:
            return found[0].section(kind)
    return None


def _parse(content: bytes) -> object:
    try:
        return next(yaml.safe_load_all(content), None)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a token.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise KubeconfigError(f'it is not valid YAML at line {line}') from None
    except (yaml.YAMLError, ValueError):
        raise KubeconfigError('it is not valid YAML') from None
