"""Recent evictions, kept in a ConfigMap so that the cooldown outlives the process."""

from collections.abc import Sequence

import orjson

from ..kube.client import Client, Json, path_of
from ..kube.errors import ApiError
from ..problem import Problem
from .plan import Move

DEFAULT_CONFIGMAP = 'kube-system/kueue-rebalance'  # the one namespace that every cluster has and tenants cannot write
_KEY = 'evictions.json'


class History:
    """Read once. A write fails if anyone else has written since, so two runs never act on the same picture."""

    def __init__(self, client: Client, configmap: str) -> None:
        self._client, self._configmap = client, configmap
        self._namespace, _, self._name = configmap.partition('/')
        try:
            self._stored: Json = client.get(path_of('v1', 'configmaps', self._namespace, self._name))
        except ApiError as error:
            if error.code != 404:
                raise
            self._stored = {'metadata': {'name': self._name}}
        try:
            self.moves = [
                Move(*(kind(entry[name]) for name, kind in Move.__annotations__.items()))
                for entry in orjson.loads((self._stored.get('data') or {}).get(_KEY, '[]'))
            ]
        except (ValueError, LookupError, TypeError):
            raise Problem(
                f'The ConfigMap {configmap} does not hold a list of evictions under {_KEY}',
                'Remove that key, which also ends every cooldown.',
            ) from None

    def write(self, moves: Sequence[Move]) -> None:
        data = (self._stored.get('data') or {}) | {_KEY: orjson.dumps([move._asdict() for move in moves]).decode()}
        method, name = ('PUT', [self._name]) if 'uid' in self._stored['metadata'] else ('POST', [])
        try:
            path = path_of('v1', 'configmaps', self._namespace, *name)
            self._stored = self._client.request(method, path, body=self._stored | {'data': data})
        except ApiError as error:
            if error.code != 409:
                raise
            cause = f'Another run has just changed the ConfigMap {self._configmap}'
            raise Problem(cause, 'Run one rebalancer for each cluster.') from None
