"""The HTTP side of the fake cluster: it answers requests as the API server and Kueue's metrics endpoint do."""

import re
import select
import time
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

import orjson

from ..kube.client import Json

if TYPE_CHECKING:
    from .fake_cluster import FakeCluster

_OBJECT_PATH = re.compile(
    r'/(?:api|apis(?=/[^/]+/))/(?P<group_version>v1|[^/]+/[^/]+)'
    r'(?:/namespaces/(?P<namespace>[^/]+))?/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?'
)
_SELECTOR_TERM = re.compile(r'([^,=!]+)(?:(!=|==?)([^,]*))?')
_WATCH_POLL_SECONDS = 0.02
_NOT_FOUND = 'the server could not find the requested resource'


class Handler(BaseHTTPRequestHandler):
    """Serves one connection to a FakeCluster, on a thread of its own."""

    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True
    server: 'FakeCluster'

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""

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

    def start_stream(self) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header('Transfer-Encoding', 'chunked')
        self.end_headers()
        self.close_connection = True

    def send_chunk(self, data: bytes) -> None:
        """Sends a part of a stream. An empty one ends it."""
        self.wfile.write(b'%x\r\n%s\r\n' % (len(data), data))

    def do_GET(self) -> None:
        url, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        match url.path.split('/')[1:]:
            case [name, 'metrics'] if name in server.pages:
                self.reply(HTTPStatus.OK, server.pages[name].encode(), {'Content-Type': 'text/plain; version=0.0.4'})
            case ['apis', group] if served := server.group_versions(group):
                versions = [{'groupVersion': version, 'version': version.partition('/')[2]} for version in served]
                self.reply(HTTPStatus.OK, {'versions': versions})
            case _:
                self._read(url.path, query)

    def do_PUT(self) -> None:
        """Replaces a Lease, unless it has changed since the version that the request names."""
        url = urlsplit(self.path)
        body = orjson.loads(self.rfile.read(int(self.headers['Content-Length'])))
        target = _OBJECT_PATH.fullmatch(url.path)
        if not (target and target['plural'] == 'leases' and target['name']):
            return self.refuse(HTTPStatus.FORBIDDEN, 'only a Lease can be written')
        with self.server.changed:
            stored = self.server.find('leases', target['namespace'], target['name'])
            if stored is None:
                return self.refuse(HTTPStatus.NOT_FOUND, _NOT_FOUND)
            if body['metadata'].get('resourceVersion') != stored['metadata']['resourceVersion']:
                return self.refuse(HTTPStatus.CONFLICT, 'the object has been modified')
            stored = body if 'dryRun' in url.query else self.server.write('leases', body)
        return self.reply(HTTPStatus.OK, stored)

    def _read(self, path: str, query: dict[str, str]) -> None:
        target = _OBJECT_PATH.fullmatch(path)
        if not (target and self.server.serves(target['group_version'], target['plural'])):
            self.refuse(HTTPStatus.NOT_FOUND, _NOT_FOUND)
        elif not target['name']:
            (self.watch if 'watch' in query else self.list)(target['plural'], target['namespace'], query)
        elif raw := self.server.find(target['plural'], target['namespace'], unquote(target['name'])):
            self.reply(HTTPStatus.OK, raw)
        else:
            self.refuse(HTTPStatus.NOT_FOUND, f'{target["plural"]} "{target["name"]}" not found')

    def list(self, plural: str, namespace: str | None, query: dict[str, str]) -> None:
        """Sends one page. A continue token is the list's version and the position in it."""
        newest = int(self.server.resource_version)
        asked = query['resourceVersion'] if query.get('resourceVersionMatch') == 'Exact' else newest
        version, start = map(int, query.get('continue', f'{asked}-0').split('-'))
        if 'continue' in query and 'resourceVersion' in query:
            return self.refuse(HTTPStatus.BAD_REQUEST, 'specifying resource version is not allowed when using continue')
        if version > newest:
            return self.refuse(HTTPStatus.GATEWAY_TIMEOUT, 'Timeout: Too large resource version')
        if version < self.server.oldest_list_version:
            return self.refuse(HTTPStatus.GONE, 'The resourceVersion for the provided list is too old.')
        items = [raw for raw in self.server.objects_at(plural, version).values() if _selected(raw, namespace, query)]
        metadata: Json = {'resourceVersion': str(version)}
        end = start + int(query.get('limit', len(items)))
        if end < len(items):
            metadata |= {'continue': f'{version}-{end}', 'remainingItemCount': len(items) - end}
        return self.reply(HTTPStatus.OK, {'metadata': metadata, 'items': items[start:end]})

    def watch(self, plural: str, namespace: str | None, query: dict[str, str]) -> None:
        """Streams the writes after a version until the timeout or a hang-up. Other objects' writes become bookmarks."""
        server, sent = self.server, int(query['resourceVersion'])
        self.start_stream()
        if sent < server.oldest_watch_version:
            message = f'too old resource version: {sent} ({server.oldest_watch_version})'
            expired = {'kind': 'Status', 'code': HTTPStatus.GONE.value, 'message': message}
            self.send_chunk(orjson.dumps({'type': 'ERROR', 'object': expired}) + b'\n')
            self.send_chunk(b'')
            return
        deadline = time.perf_counter() + float(query.get('timeoutSeconds', 'inf'))
        while not select.select([self.connection], [], [], 0)[0]:  # It becomes readable at a hang-up.
            with server.changed:
                due = server.writes_after(sent)[: max(server.watched_version - sent, 0)]
                if not due:
                    server.changed.wait(_WATCH_POLL_SECONDS)
            for write in due:
                sent, event = sent + 1, write.event
                if write.plural != plural or not _selected(event['object'], namespace, query):
                    event = {'type': 'BOOKMARK', 'object': {'metadata': {'resourceVersion': str(sent)}}}
                self.send_chunk(orjson.dumps(event) + b'\n')
            if time.perf_counter() >= deadline:
                self.send_chunk(b'')
                return


def _selected(raw: Json, namespace: str | None, query: Mapping[str, str]) -> bool:
    """Whether an object is in the namespace and meets the selectors, which may use =, != and a bare label."""
    if namespace and namespace != raw['metadata'].get('namespace'):
        return False
    for label, operator, value in _SELECTOR_TERM.findall(query.get('labelSelector', '')):
        if not _meets((raw['metadata'].get('labels') or {}).get(label), operator, value):
            return False
    for field, operator, value in _SELECTOR_TERM.findall(query.get('fieldSelector', '')):
        found: Any = raw
        for key in field.split('.'):
            found = found.get(key) if isinstance(found, dict) else None
        if not _meets(found or '', operator, value):
            return False
    return True


def _meets(found: object, operator: str, value: str) -> bool:
    if not operator:
        return found is not None
    return (found == value) != (operator == '!=')
