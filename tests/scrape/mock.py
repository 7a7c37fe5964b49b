"""A metrics endpoint on loopback, and the Agent's side of a check that scrapes it."""

import itertools
import json
import ssl
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from datadog_checks.base.stubs import aggregator
from datadog_checks.kueue import KueueCheck

# A limit, however high, makes the check hand every sample to the base class on every run.
PLAIN_PATH = {'max_returned_metrics': 10**9}

_CHECK_NUMBERS = itertools.count()


class Handler(BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.turn = next(self.server.turns)
        self.server.connections += 1

    def finish(self):
        self.server.hung_up.set()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append(self.headers)
        self.server.answer(self)

    def reply(self, body, code=200, **headers):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(code)
        for name, value in {'Content_Type': 'text/plain', 'Content_Length': len(body), **headers}.items():
            self.send_header(name.replace('_', '-'), str(value))
        self.end_headers()
        self.wfile.write(body)


class Endpoint(ThreadingHTTPServer):
    def __init__(self, certificate=None):
        super().__init__(('127.0.0.1', 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f'{"https" if certificate else "http"}://127.0.0.1:{self.server_port}/metrics'
        self.turns, self.connections, self.requests = itertools.count(), 0, []
        self.stopped, self.hung_up = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, *pages, **headers):
        """With several pages, connections take turns, as behind a Service."""
        self.answer = lambda request: request.reply(pages[request.turn % len(pages)], **headers)

    def handle_error(self, request, client_address):
        pass  # Clients hang up on purpose.

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()


class Agent:
    """Keeps what the stub does not: each counter's baseline, and so the increments that Datadog would get."""

    def __init__(self, endpoint, behind_service=False, **options):
        self.endpoint = endpoint
        instance = {'openmetrics_endpoint': endpoint.url, 'collect_workload_events': False, 'skip_proxy': True}
        instance |= {'tag_by_endpoint': False, 'empty_default_hostname': behind_service, **options}
        self.check = KueueCheck('kueue', {}, [instance])
        self.check.check_id = f'kueue:{next(_CHECK_NUMBERS)}:test'  # The number gives it a cache of its own.
        self.check.run_check_initializations()
        [self.scraper] = self.check.scrapers.values()
        self.counted, self._baselines, self.report = Counter(), {}, ''

    def run(self, *pages):
        """Returns the error's message, if the run fails."""
        if pages:
            self.endpoint.serve(*pages)
        aggregator.reset()
        error = self.check.run()
        for name in aggregator.metric_names:
            for metric in aggregator.metrics(name):
                if metric.type == aggregator.MONOTONIC_COUNT:
                    self._count(metric)
        self.report = error
        return json.loads(error)[0]['message'] if error else None

    def scrape(self, *pages):
        error = self.run(*pages)
        assert error is None, error

    def _count(self, metric):
        series = metric.name, frozenset(metric.tags)
        before, self._baselines[series] = self._baselines.get(series), metric.value
        if before is not None and metric.value >= before:
            self.counted[metric.name] += metric.value - before
        elif metric.flush_first_value:
            self.counted[metric.name] += metric.value


def values(name):
    return [metric.value for metric in aggregator.metrics(f'kueue.{name}')]


def tags(name):
    [metric] = aggregator.metrics(f'kueue.{name}')
    return set(metric.tags)


def health():
    return [(check.status, check.message) for check in aggregator.service_checks('kueue.openmetrics.health')]
