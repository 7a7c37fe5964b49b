"""The objects from which a job gets its defaults: priority classes of both kinds, LimitRanges and RuntimeClasses."""

from collections.abc import Iterable
from http import HTTPStatus
from typing import NamedTuple

from ...kube.client import Client, Json, path_of
from ...kube.discovery import KUEUE
from ...kube.errors import ApiError
from ...kube.listing import read_list
from .documents import Manifest
from .fields import Field
from .jobs import namespace_of
from .limit_ranges import LimitRange, decode_limit_ranges
from .templates import tolerations

_VERSIONS = {'PriorityClass': 'scheduling.k8s.io/v1', 'RuntimeClass': 'node.k8s.io/v1', 'LimitRange': 'v1'}
_KINDS = {(KUEUE, 'WorkloadPriorityClass'), *((v.rpartition('/')[0], kind) for kind, v in _VERSIONS.items())}


class RuntimeClass(NamedTuple):
    """What a RuntimeClass adds to a pod, in the shape of a pod's spec."""

    overhead: dict[str, str]
    node_selector: dict[str, str]
    tolerations: list[Json]


class UnreadableError(Exception):
    """A lookup cannot be answered, because the kind may not be read and the file does not have the object."""


def gives_defaults(manifest: Manifest) -> bool:
    """Say whether `Defaults` takes an object of this kind from a file."""
    return (manifest.group, manifest.kind) in _KINDS


class Defaults:
    """Looks these objects up, first in the file and then in the cluster. Each kind is listed once, when it is needed.

    `unread` collects the kinds whose defaults were left out because they may not be listed.
    """

    def __init__(self, client: Client, kueue_version: str, manifests: Iterable[Manifest], namespace: str) -> None:
        """`namespace` is that of a LimitRange in the file that names none."""
        self._client = client
        self._versions = {**_VERSIONS, 'WorkloadPriorityClass': kueue_version}
        self._in_cluster: dict[tuple[str, str], dict[str, Field] | None] = {}
        self._in_file: dict[tuple[str, str], dict[str, Field]] = {}
        for manifest in manifests:
            scope = (namespace_of(manifest) or namespace) if manifest.kind == 'LimitRange' else ''
            self._in_file.setdefault((manifest.kind, scope), {})[manifest.name] = manifest.root
        self.unread: set[str] = set()

    def priority(self, kind: str, name: str) -> int | None:
        """Return the value of a priority class, or None if it does not exist. Raises UnreadableError."""
        found = self._in_file.get((kind, ''), {}).get(name)
        if found is None:
            if (listed := self._listed(kind)) is None:
                raise UnreadableError
            found = listed.get(name)
        return None if found is None else _priority_value(found)

    def default_priority(self) -> int:
        """Return the priority of a job that names no class. Of several default classes, the lowest counts."""
        classes = self._all('PriorityClass').values()
        return min((_priority_value(each) for each in classes if each['globalDefault'].flag(False)), default=0)

    def limit_range(self, namespace: str) -> LimitRange:
        """Return all LimitRanges of a namespace as one."""
        return decode_limit_ranges(self._all('LimitRange', namespace).values())

    def runtime_class(self, name: str) -> RuntimeClass | None:
        """Return a RuntimeClass, if it is known."""
        if (found := self._all('RuntimeClass').get(name)) is None:
            return None
        overhead, scheduling = found['overhead']['podFixed'].quantities(), found['scheduling']
        return RuntimeClass(overhead, scheduling['nodeSelector'].texts(), tolerations(scheduling['tolerations']))

    def _all(self, kind: str, namespace: str = '') -> dict[str, Field]:
        if (listed := self._listed(kind, namespace)) is None:
            self.unread.add(kind)
        return (listed or {}) | self._in_file.get((kind, namespace), {})

    def _listed(self, kind: str, namespace: str = '') -> dict[str, Field] | None:
        """Return the cluster's objects by name, or None if they may not be listed."""
        key = kind, namespace
        if key not in self._in_cluster:
            plural = kind.lower() + ('es' if kind.endswith('s') else 's')
            try:
                path = path_of(self._versions[kind], plural, namespace)
                named = read_list(self._client, path, lambda raw: (raw['metadata']['name'], raw)).items
                self._in_cluster[key] = {name: Field(raw, f'The {kind} {name}') for name, raw in named}
            except ApiError as error:
                if error.code not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                    raise
                self._in_cluster[key] = None if error.code == HTTPStatus.FORBIDDEN else {}
        return self._in_cluster[key]


def _priority_value(priority_class: Field) -> int:
    return priority_class['value'].number(least=-(2**31)) or 0
