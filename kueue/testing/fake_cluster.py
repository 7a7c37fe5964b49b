"""A Kueue and an API server in miniature, on loopback. The demo plays a recording into it, and so do the tests."""

import contextlib
import select
import socket
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import orjson

from ..kube.client import Json
from ..kube.discovery import KUEUE


class FakeCluster(ThreadingHTTPServer):
    """Serves `pages` at /<name>/metrics, and Kueue's objects with paged lists and watches."""

    def __init__(self, version: str = 'v1beta2', handler: type['Handler'] | None = None) -> None:
        super().__init__(('127.0.0.1', 0), handler or Handler)
        self.url = f'http://127.0.0.1:{self.server_port}'
        self.versions = [version]
        self.pages: dict[str, str] = {}
        self.objects: dict[str, dict[str, Json]] = defaultdict(dict)  # by plural, then UID
        self.history: list[tuple[str, Json]] = []  # a write's resourceVersion is its position, counted from 2
        self.changed = threading.Condition()
        self.connections: set[socket.socket] = set()

    def __enter__(self) -> 'FakeCluster':
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.hang_up()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is no error."""

    @property
    def resource_version(self) -> str:
        return str(len(self.history) + 1)

    def kubeconfig(self) -> Json:
        return {
            'current-context': 'loopback',
            'contexts': [{'name': 'loopback', 'context': {'cluster': 'loopback', 'user': 'loopback'}}],
            'clusters': [{'name': 'loopback', 'cluster': {'server': self.url}}],
            'users': [{'name': 'loopback', 'user': {'token': 'loopback-token'}}],
        }

    def write(self, plural: str, raw: Json, deleted: bool = False) -> None:
        with self.changed:
            raw = {**raw, 'metadata': {**raw['metadata'], 'resourceVersion': str(len(self.history) + 2)}}
            objects, uid = self.objects[plural], raw['metadata']['uid']
            kind = 'DELETED' if deleted else 'MODIFIED' if uid in objects else 'ADDED'
            objects[uid] = raw
            if deleted:
                del objects[uid]
            self.history.append((plural, {'type': kind, 'object': raw}))
            self.changed.notify_all()

    def hang_up(self) -> None:
        with self.changed:
            for connection in self.connections:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            self.connections.clear()
            self.changed.notify_all()


class Handler(BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True
    server: FakeCluster

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with self.server.changed:
            self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            with self.server.changed:
                self.server.connections.discard(self.connection)

    def reply(self, code: int, body: Json | bytes, headers: dict[str, str] | None = None) -> None:
        data = body if isinstance(body, bytes) else orjson.dumps(body)
        self.send_response(code)
        for name, value in {'Content-Type': 'application/json', 'Content-Length': len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def refuse(self, code: int, message: str = '', headers: dict[str, str] | None = None) -> None:
        self.reply(code, {'kind': 'Status', 'code': code, 'message': message}, headers)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query, server = dict(parse_qsl(url.query)), self.server
        match url.path.split('/')[1:]:
            case [name, 'metrics'] if name in server.pages:
                self.reply(200, server.pages[name].encode(), {'Content-Type': 'text/plain; version=0.0.4'})
            case ['apis', group] if group == KUEUE and server.versions:
                self.reply(200, {'versions': [{'groupVersion': f'{KUEUE}/{v}', 'version': v} for v in server.versions]})
            case ['apis', group, version, *scope, plural] if group == KUEUE and version in server.versions:
                (self.watch if 'watch' in query else self.list)(plural, scope[1] if scope else '', query)
            case _:
                self.refuse(404, 'the server could not find the requested resource')

    def list(self, plural: str, namespace: str, query: dict[str, str]) -> None:
        with self.server.changed:
            items = [raw for raw in self.server.objects[plural].values() if _within(raw, namespace)]
            metadata: Json = {'resourceVersion': self.server.resource_version}
        start = int(query.get('continue', 0))
        end = start + int(query.get('limit', len(items)))
        if end < len(items):
            metadata |= {'continue': str(end), 'remainingItemCount': len(items) - end}
        self.reply(200, {'metadata': metadata, 'items': items[start:end]})

    def watch(self, plural: str, namespace: str, query: dict[str, str]) -> None:
        """Other writes are reported as bookmarks."""
        server, sent = self.server, int(query['resourceVersion']) - 1
        self.start_stream()
        while not select.select([self.connection], [], [], 0)[0]:  # readable once either side has hung up
            with server.changed:
                if len(server.history) <= sent:
                    server.changed.wait(0.05)
                unsent, sent = server.history[sent:], len(server.history)
            for kind, event in unsent:
                if kind != plural or not _within(event['object'], namespace):
                    version = event['object']['metadata']['resourceVersion']
                    event = {'type': 'BOOKMARK', 'object': {'metadata': {'resourceVersion': version}}}
                self.send_chunk(orjson.dumps(event) + b'\n')

    def start_stream(self) -> None:
        self.send_response(200)
        self.send_header('Transfer-Encoding', 'chunked')
        self.end_headers()
        self.close_connection = True

    def send_chunk(self, data: bytes) -> None:
        self.wfile.write(b'%x\r\n%s\r\n' % (len(data), data))


def _within(raw: Json, namespace: str) -> bool:
    return namespace in ('', raw['metadata'].get('namespace'))
