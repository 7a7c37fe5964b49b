"""The demo's loopback server, with faults that a test can switch on."""

import time
from email.utils import formatdate
from urllib.parse import parse_qsl, urlsplit

import orjson
from datadog_checks.kueue.testing.fake_cluster import FakeCluster, Handler


class FakeApi(FakeCluster):
    """`fault(handler, path, query)` sees each API request first, and returns True if it has answered it."""

    def __init__(self, version='v1beta2'):
        super().__init__(version, FaultyHandler)
        self.requests = []  # to the API, as (path, query)
        self.fault = None
        self.list_only = False
        self.oldest_version = 0
        self.skew = 0

    def add(self, *objects, plural='workloads'):
        for raw in objects:
            self.write(plural, raw)

    def delete(self, raw):
        self.write('workloads', raw, deleted=True)

    def expire_history(self):
        self.oldest_version = int(self.resource_version)

    def fail_with(self, code, when=lambda path, query: True, headers=None):
        def fault(handler, path, query):
            if when(path, query):
                handler.refuse(code, f'planted {code}', headers)
                return True

        self.fault = fault

    def count(self, plural='workloads', watch=False):
        return sum(path.endswith(plural) and ('watch' in query) == watch for path, query in self.requests)


class FaultyHandler(Handler):
    def date_time_string(self, timestamp=None):
        return formatdate(time.time() + self.server.skew, usegmt=True)

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        if not url.path.endswith('/metrics'):
            server.requests.append((url.path, query))
            if server.fault and server.fault(self, url.path, query):
                return
            if server.list_only and ('watch' in query or url.path.endswith('queues')):
                return self.refuse(403, 'forbidden')
            if 'watch' in query and int(query['resourceVersion']) < server.oldest_version:
                self.start_stream()
                self.send_chunk(orjson.dumps({'type': 'ERROR', 'object': {'code': 410, 'message': 'too old'}}) + b'\n')
                return self.send_chunk(b'')
        super().do_GET()

    def hang(self):
        """Until the client gives up or the server hangs up."""
        self.connection.recv(1)
        self.close_connection = True
        return True
