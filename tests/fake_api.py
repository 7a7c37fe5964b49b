"""The demo's loopback server, with faults that a test can switch on."""

import time
from email.utils import formatdate
from urllib.parse import parse_qsl, urlsplit

from datadog_checks.kueue.testing.fake_cluster import FakeCluster, Handler


class FakeApi(FakeCluster):
    """`fault(handler, path, query)` sees each API request first, and returns True if it has answered it."""

    def __init__(self, version='v1beta2'):
        super().__init__(version, FaultyHandler)
        self.requests = []  # to the API, as (path, query)
        self.fault = None
        self.list_only = False
        self.skew = 0

    def add(self, *objects, plural='workloads'):
        for raw in objects:
            self.write(plural, raw)

    def delete(self, raw):
        self.write('workloads', raw, deleted=True)

    def expire_history(self, lists=True):
        """Watches from before now get 410, and so do exact lists unless `lists` is false."""
        self.oldest_watch_version = int(self.resource_version)
        if lists:
            self.oldest_list_version = self.oldest_watch_version

    def fail_with(self, code, when=lambda path, query: True, headers=None):
        def fault(handler, path, query):
            if when(path, query):
                handler.refuse(code, f'planted {code}', headers)
                return True

        self.fault = fault

    def count(self, plural='workloads', watch=False):
        """The number of watches, or of pages of lists. A request that only asks for the version is neither."""
        asked = [query for path, query in self.requests if path.endswith(plural) and query.get('limit') != '1']
        return sum(('watch' in query) == watch for query in asked)


class FaultyHandler(Handler):
    def date_time_string(self, timestamp=None):
        return formatdate(time.time() + self.server.skew, usegmt=True)

    def do_GET(self):
        if self.path.endswith('/metrics') or not self._answered_by_a_fault():
            super().do_GET()

    def do_PUT(self):
        if self._answered_by_a_fault():
            self.close_connection = True  # The request's body has not been read.
        else:
            super().do_PUT()

    def _answered_by_a_fault(self):
        url, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        server.requests.append((url.path, query))
        if server.fault and server.fault(self, url.path, query):
            return True
        optional = url.path.endswith(('queues', 'cohorts', 'resourceflavors', 'topologies'))
        if server.list_only and ('watch' in query or optional):
            self.refuse(403, 'forbidden')
            return True
        return False

    def hang(self):
        """Until the client gives up or the server hangs up."""
        self.connection.recv(1)
        self.close_connection = True
        return True
