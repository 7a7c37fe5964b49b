"""Recent evictions, kept in a ConfigMap so that the cooldown outlives the process."""

from collections.abc import Sequence
from http import HTTPStatus

import orjson

from ..kube.client import Client, Json, path_of
from ..kube.errors import ApiError
from ..problem import Problem
from .planner.snapshot import PastEviction

# This is the one namespace that every cluster has and that tenants cannot write to.
DEFAULT_CONFIGMAP = 'kube-system/kueue-rebalance'
_DATA_KEY = 'evictions.json'
# The key and the type under which each field of a PastEviction is stored, in the order of the fields.
_STORED_FIELDS = {'at': float, 'work': str, 'source': str, 'destination': str, 'cpu': float, 'memory': float}


class EvictionHistory:
    """The ConfigMap as it was read. A write fails if anyone else has written since, so only one of two runs acts."""

    def __init__(self, client: Client, configmap: str) -> None:
        self._client, self._configmap = client, configmap
        self._namespace, _, self._name = configmap.partition('/')
        try:
            self._stored: Json = client.get(path_of('v1', 'configmaps', self._namespace, self._name))
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            self._stored = {'metadata': {'name': self._name}}
        try:
            self.evictions = [
                PastEviction._make(convert(entry[key]) for key, convert in _STORED_FIELDS.items())
                for entry in orjson.loads((self._stored.get('data') or {}).get(_DATA_KEY, '[]'))
            ]
        except (ValueError, LookupError, TypeError):
            raise Problem(
                f'The ConfigMap {configmap} does not hold a list of evictions under {_DATA_KEY}',
                'Remove that key, which also ends every cooldown.',
            ) from None

    def write(self, evictions: Sequence[PastEviction]) -> None:
        """Replaces the stored evictions, and creates the ConfigMap if there is none."""
        entries = [dict(zip(_STORED_FIELDS, eviction, strict=True)) for eviction in evictions]
        data = (self._stored.get('data') or {}) | {_DATA_KEY: orjson.dumps(entries).decode()}
        method, name = ('PUT', [self._name]) if 'uid' in self._stored['metadata'] else ('POST', [])
        try:
            path = path_of('v1', 'configmaps', self._namespace, *name)
            self._stored = self._client.request(method, path, body=self._stored | {'data': data})
        except ApiError as error:
            if error.code != HTTPStatus.CONFLICT:
                raise
            cause = f'Another run has just changed the ConfigMap {self._configmap}'
            raise Problem(cause, 'Run one rebalancer for each cluster.') from None
