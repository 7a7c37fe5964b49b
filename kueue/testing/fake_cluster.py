"""A Kueue and an API server in miniature, on loopback. The demo plays a recording into it, and so do the tests."""

import contextlib
import socket
import threading
import time
from collections import defaultdict
from http.server import ThreadingHTTPServer
from itertools import takewhile
from typing import Any, NamedTuple

from ..kube.client import Json
from ..kube.discovery import KUEUE
from .fake_handler import Handler

__all__ = ['FakeCluster', 'Handler', 'Write']

_BUILT_IN = {'v1': ('nodes', 'pods', 'namespaces'), 'coordination.k8s.io/v1': ('leases',)}
_FIRST_VERSION = 1  # The version of the empty cluster. Each write adds one.
_SHUTDOWN_POLL_SECONDS = 0.01


class Write(NamedTuple):
    """One entry of a FakeCluster's history."""

    plural: str
    event: Json  # As a watch sends it.
    made_at: float


class FakeCluster(ThreadingHTTPServer):
    """A server for metrics pages and Kubernetes objects. Use it as a context manager, from any thread.

    `pages[name]` is served at /<name>/metrics. Every Kueue kind is served, as are Nodes, Pods, Namespaces, Leases
    and whatever `serve` adds. They can be read by name, listed (in pages, with selectors, and at an exact version) and
    watched. A Lease can also be updated, with conflicts. All kinds share one counter of versions, as in etcd.
    """

    def __init__(self, version: str = 'v1beta2', handler: type[Handler] | None = None) -> None:
        super().__init__(('127.0.0.1', 0), handler or Handler)
        self.url = f'http://127.0.0.1:{self.server_port}'
        self.versions = [version]  # Those of Kueue's API group.
        self.pages: dict[str, str] = {}
        self.objects: dict[str, dict[str, Json]] = defaultdict(dict)  # By plural, then by UID.
        self.history: list[Write] = []
        self.watch_delay = 0.0  # A watch sends each write so many seconds after it was made.
        self.oldest_list_version = 0  # A list at an older version is answered with 410.
        self.oldest_watch_version = 0  # So is a watch from an older version.
        self.changed = threading.Condition()  # It guards the objects, the history and the connections.
        self.connections: set[socket.socket] = set()
        self._served = {(group, plural) for group, plurals in _BUILT_IN.items() for plural in plurals}

    def __enter__(self) -> 'FakeCluster':
        threading.Thread(target=self.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.hang_up()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is no error."""

    @property
    def resource_version(self) -> str:
        return str(_FIRST_VERSION + len(self.history))

    @property
    def watched_version(self) -> int:
        """The version up to which watches may send, given `watch_delay`."""
        held_back = takewhile(lambda write: write.made_at + self.watch_delay > time.time(), reversed(self.history))
        return int(self.resource_version) - (len(list(held_back)) if self.watch_delay else 0)

    def kubeconfig(self) -> Json:
        return {
            'current-context': 'loopback',
            'contexts': [{'name': 'loopback', 'context': {'cluster': 'loopback', 'user': 'loopback'}}],
            'clusters': [{'name': 'loopback', 'cluster': {'server': self.url}}],
            'users': [{'name': 'loopback', 'user': {'token': 'loopback-token'}}],
        }

    def serve(self, group_version: str, *plurals: str) -> None:
        """Adds kinds, as in `serve('apps/v1', 'deployments')`."""
        self._served.update((group_version, plural) for plural in plurals)

    def serves(self, group_version: str, plural: str) -> bool:
        group, _, version = group_version.partition('/')
        return version in self.versions if group == KUEUE else (group_version, plural) in self._served

    def group_versions(self, group: str) -> list[str]:
        """Returns the served versions of an API group, as in apiVersion."""
        if group == KUEUE:
            return [f'{KUEUE}/{version}' for version in self.versions]
        return sorted({served for served, _ in self._served if served.startswith(f'{group}/')})

    def write(self, plural: str, raw: Json, deleted: bool = False) -> Json:
        """Creates, replaces or deletes an object, and returns it as stored. One without a UID is given one."""
        with self.changed:
            metadata = {**raw['metadata'], 'resourceVersion': str(int(self.resource_version) + 1)}
            uid = metadata.setdefault('uid', f'{plural}.{metadata.get("namespace", "")}.{metadata.get("name")}')
            raw, objects = {**raw, 'metadata': metadata}, self.objects[plural]
            event = {'type': 'DELETED' if deleted else 'MODIFIED' if uid in objects else 'ADDED', 'object': raw}
            _apply(event, objects)
            self.history.append(Write(plural, event, time.time()))
            self.changed.notify_all()
            return raw

    def add_lease(self, namespace: str = 'datadog', name: str = 'kueue-check', **spec: object) -> Json:
        metadata = {'namespace': namespace, 'name': name}
        lease = {'apiVersion': 'coordination.k8s.io/v1', 'kind': 'Lease', 'metadata': metadata, 'spec': spec}
        return self.write('leases', lease)

    def find(self, plural: str, namespace: str | None, name: str) -> Json | None:
        with self.changed:
            for raw in self.objects[plural].values():
                if (raw['metadata'].get('namespace'), raw['metadata'].get('name')) == (namespace, name):
                    return raw
        return None

    def writes_after(self, version: int) -> list[Write]:
        return self.history[max(version - _FIRST_VERSION, 0) :]

    def objects_at(self, plural: str, version: int) -> dict[str, Json]:
        """Returns the objects of one kind as they were at a version, by UID."""
        with self.changed:
            if not self.writes_after(version):
                return dict(self.objects[plural])
            return self._replayed(plural, version)

    def restore(self, version: str) -> None:
        """Goes back to an earlier version, as a restore of etcd does. Open watches stay open, and fall silent."""
        with self.changed:
            del self.history[int(version) - _FIRST_VERSION :]
            for plural in self.objects:
                self.objects[plural] = self._replayed(plural, int(version))

    def hang_up(self) -> None:
        """Cuts every open connection."""
        with self.changed:
            for connection in self.connections:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            self.connections.clear()
            self.changed.notify_all()

    def _replayed(self, plural: str, version: int) -> dict[str, Json]:
        objects: dict[str, Json] = {}
        for write in self.history[: version - _FIRST_VERSION]:
            if write.plural == plural:
                _apply(write.event, objects)
        return objects


def _apply(event: Json, objects: dict[str, Json]) -> None:
    uid = event['object']['metadata']['uid']
    if event['type'] == 'DELETED':
        objects.pop(uid, None)
    else:
        objects[uid] = event['object']
