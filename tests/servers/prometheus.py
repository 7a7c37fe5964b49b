"""A real Prometheus that scrapes an exporter of the test's own."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from datadog_checks.kueue.problem import Problem
from datadog_checks.kueue.sources.prometheus import Prometheus

from .process import HOST, Process, free_port, wait_until

GIB = 1 << 30


def series(name, value, per_second=0, age=0, **labels):
    return name, labels, value, per_second, age


def recorded_node(instance, cpu, memory, **options):
    return [
        series('machine_cpu_usage_5m', cpu, instance=instance, **options),
        series('machine_memory_usage_5m', memory, instance=instance, **options),
    ]


def raw_node(instance, cpu, memory, **options):
    options['instance'] = instance
    return [
        *(series('node_cpu_seconds_total', 1e4, 1 - cpu / 100, cpu=core, mode='idle', **options) for core in '01'),
        *(series('node_cpu_seconds_total', 1e4, cpu / 100, cpu=core, mode='user', **options) for core in '01'),
        series('node_memory_MemAvailable_bytes', (100 - memory) * GIB, **options),
        series('node_memory_MemTotal_bytes', 100 * GIB, **options),
    ]


def recorded_pod(name, cpu, memory, namespace='team', **options):
    return [
        series('container_cpu_usage_total_5m', cpu * 1000, namespace=namespace, pod=name, **options),
        series('container_memory_working_set_bytes_by_pod', memory, namespace=namespace, pod=name, **options),
    ]


def raw_cgroup(name, cpu, memory, **labels):
    return [
        series('container_cpu_usage_seconds_total', 1e4, cpu, namespace='team', pod=name, **labels),
        series('container_memory_working_set_bytes', memory, namespace='team', pod=name, **labels),
    ]


class Monitoring:
    """The running Prometheus, and the series that its exporter serves."""

    def __init__(self, directory, exporter):
        self._series, self._started = [], time.time()
        job = {'job_name': 'test', 'honor_labels': True, 'static_configs': [{'targets': [exporter]}]}
        config = directory / 'prometheus.json'
        config.write_text(json.dumps({'global': {'scrape_interval': '100ms'}, 'scrape_configs': [job]}))
        address = f'{HOST}:{free_port()}'
        self.url = f'http://{address}'
        self.prometheus = Prometheus(self.url)
        # Debian's default storage path is one for the whole machine.
        flags = {'config.file': config, 'web.listen-address': address, 'storage.tsdb.path': directory / 'data'}
        self.process = Process(directory, 'prometheus', flags)

    def page(self):
        now = round(time.time(), 3)
        return ''.join(
            f'{name}{{{",".join(f"{key}={json.dumps(text)}" for key, text in labels.items())}}} '
            f'{value + per_second * (now - self._started)} {round((now - age) * 1000)}\n'
            for name, labels, value, per_second, age in self._series
        )

    def publish(self, cluster_id, *groups, label='clusterID'):
        """Returns once the series have been scraped twice. They stay queryable, so use an ID only once."""
        stamp = str(time.time_ns())
        own = [(name, labels | {label: cluster_id}, *rest) for group in groups for name, labels, *rest in group]
        self._series = [*own, series('published', 1, stamp=stamp)]
        wait_until(lambda: self._answers(f'count_over_time(published{{stamp="{stamp}"}}[1m]) > 1'), 'two scrapes')

    def _answers(self, query):
        with contextlib.suppress(Problem):  # still starting
            return self.prometheus.query(query)


@contextlib.contextmanager
def running(directory):
    class Exporter(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header('Content-Type', 'text/plain; version=0.0.4')
            self.end_headers()
            self.wfile.write(monitoring.page().encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Exporter) as exporter, contextlib.ExitStack() as stack:
        monitoring = Monitoring(directory, f'{HOST}:{exporter.server_port}')
        stack.callback(monitoring.process.stop)
        threading.Thread(target=exporter.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(exporter.shutdown)
        yield monitoring
