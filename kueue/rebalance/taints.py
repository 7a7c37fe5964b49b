"""Puts the steering taint on nodes, and takes it off again.

The taint itself is the only record of where it is. After a crash the next run finds it on the nodes and removes it.
"""

import time
from collections.abc import Iterable
from http import HTTPStatus

from ..kube.client import Client, path_of
from ..kube.errors import ApiError
from ..kube.listing import read_list
from ..model.nodes import Node
from .planner.snapshot import STEERING_TAINT

_PATCH_ATTEMPTS = 5  # A kubelet's status update between the read and the write makes the write fail.
_PROPAGATION_SECONDS = 0.5  # The scheduler must have seen a taint before it sees the replacement.


def may_taint(client: Client) -> bool:
    """Asks the API server whether this account may patch nodes. The question changes nothing in the cluster."""
    path = path_of('authorization.k8s.io/v1', 'selfsubjectaccessreviews')
    review = {'spec': {'resourceAttributes': {'verb': 'patch', 'resource': 'nodes'}}}
    try:
        return bool((client.request('POST', path, body=review).get('status') or {}).get('allowed'))
    except ApiError:
        return False


class SteeringTaints:
    """The nodes that carry the steering taint, or may. A node's other taints are never changed."""

    def __init__(self, client: Client, nodes: Iterable[Node]) -> None:
        self._client = client
        self.tainted = {node.name for node in nodes if any(t.key == STEERING_TAINT.key for t in node.soft_taints)}
        self._confirmed: set[str] = set()

    def keep_on(self, names: frozenset[str]) -> None:
        """Makes these the tainted nodes. Raises an ApiError at the first that cannot be changed."""
        changes = names ^ self._confirmed
        for name in sorted(changes):
            self._set(name, name in names)
        if changes:
            time.sleep(_PROPAGATION_SECONDS)

    def remove_all(self) -> ApiError | None:
        """Goes on past a node that refuses, and returns the last failure. `tainted` then has the nodes left over."""
        failure = None
        for name in sorted(self.tainted):
            try:
                self._set(name, False)
            except ApiError as error:
                failure = error
                if not error.code:  # The server is out of reach, and each further node would cost a timeout.
                    break
        return failure

    def _set(self, name: str, wanted: bool) -> None:
        self.tainted.add(name)  # A write that gets no answer may still have happened.
        self._confirmed.discard(name)
        for attempts_left in reversed(range(_PATCH_ATTEMPTS)):
            try:
                self._patch(name, wanted)
                break
            except ApiError as error:
                if error.code == HTTPStatus.NOT_FOUND:
                    break
                if error.code != HTTPStatus.CONFLICT or not attempts_left:
                    raise
        if wanted:
            self._confirmed.add(name)
        else:
            self.tainted.discard(name)

    def _patch(self, name: str, wanted: bool) -> None:
        """The list of taints can only be written whole, so the write is conditional on the version that was read."""
        query = {'fieldSelector': f'metadata.name={name}'}  # The role may list nodes, and need not be able to get one.
        for node in read_list(self._client, path_of('v1', 'nodes'), dict, query).items:
            taints = (node.get('spec') or {}).get('taints') or []
            others = [taint for taint in taints if taint['key'] != STEERING_TAINT.key]
            if node['metadata']['name'] == name and (len(others) < len(taints)) != wanted:
                own = [{'key': STEERING_TAINT.key, 'effect': STEERING_TAINT.effect}] if wanted else []
                version = {'resourceVersion': node['metadata']['resourceVersion']}
                patch = {'metadata': version, 'spec': {'taints': others + own}}
                path = path_of('v1', 'nodes', None, name)
                self._client.request('PATCH', path, body=patch, content_type='application/merge-patch+json')
