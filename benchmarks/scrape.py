"""CPU per run of the check and of a stock OpenMetrics check, on a generated page served by another process.

Submissions are thrown away, and each is charged what it costs to cross into the Agent.
"""

import gzip
import multiprocessing
import random
import statistics
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any, NamedTuple
from unittest.mock import patch

from datadog_checks.base import OpenMetricsBaseCheckV2
from datadog_checks.base.stubs import aggregator, tagger
from datadog_checks.kueue import KueueCheck, catalog

QUEUES = 300
INTERVAL_SECONDS = 15
SUBMISSION_SECONDS = 1.4e-6  # This was measured through the Agent's rtloader, with seven tags.
BOUNDS = (1, *(2.5 * 2**power for power in range(13)), '+Inf')
CASES: dict[str, dict[str, Any]] = {
    'default': {},
    'distributions': {'histogram_buckets_as_distributions': True, 'collect_counters_with_distributions': True},
}
CUTS = {'no buckets': 'collect_histogram_buckets', 'no LocalQueues': 'collect_local_queue_metrics'}


class Cost(NamedTuple):
    """The CPU seconds of the first run and of a later one, and the submissions of the last."""

    first: float
    later: float
    submissions: int


def series(metric: catalog.Metric, queue: int) -> Iterator[str]:
    """Yields what stands between the family's name and the value, for each of one queue's lines."""
    labels = f'cluster_queue="team-{queue}",priority_class="batch",replica_role="leader"'
    if metric in catalog.LOCAL_QUEUES:
        labels = labels.replace('cluster_queue=', 'name="training",namespace=')
    if metric.type == 'histogram':
        yield from (f'_bucket{{{labels},le="{bound}"}}' for bound in BOUNDS)
        yield from (f'_sum{{{labels}}}', f'_count{{{labels}}}')
    elif metric.per_resource:
        yield from (f'{{{labels},flavor="a100",resource="{name}"}}' for name in ('cpu', 'memory', 'nvidia.com/gpu'))
    else:
        yield f'{{{labels}}}'


def page(queues: int, run: int) -> bytes:
    """From one run to the next, 5% of the values change, one queue comes, and on every other run one goes."""
    lines = []
    for metric in (*catalog.CLUSTER_QUEUES, *catalog.LOCAL_QUEUES):
        if metric.name.endswith(('_unlimited', '_infinite')):
            continue  # These are the check's own flags.
        name = metric.family + '_total' * (metric.type == 'counter')
        lines.append(f'# TYPE {name} {metric.type}\n')
        for queue in sorted(range(run // 2, queues + run), key=str):
            rng = random.Random(f'{name} {queue}')
            lines += [f'{name}{text} {1 + (run + rng.randrange(20)) // 20}\n' for text in series(metric, queue)]
    return ''.join(lines).encode()


def serve(queues: int, runs: int, port: Any) -> None:
    pages = [gzip.compress(page(queues, run), 1) for run in range(runs)]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200)
            self.send_header('Content-Encoding', 'gzip')
            self.end_headers()
            self.wfile.write(pages[int(self.headers['Run'])])

    server = HTTPServer(('127.0.0.1', 0), Handler)
    port.put(server.server_port)
    server.serve_forever()


def measure(check: OpenMetricsBaseCheckV2, runs: int) -> Cost:
    """The clock moves by an interval for each run, so that the buckets that are due to be sent again are paid for."""
    submitted: list[None] = []
    sinks = dict.fromkeys(('submit_metric', 'submit_histogram_bucket'), lambda *_: submitted.append(None))
    check.run_check_initializations()
    [scraper] = check.scrapers.values()
    seconds: list[float] = []
    clock = patch.object(time, 'time', lambda now=time.time: now() + INTERVAL_SECONDS * len(seconds))
    with patch.multiple(aggregator, **sinks), patch.object(tagger, 'tag', lambda *_: []), clock:
        for run in range(runs):
            submitted.clear()
            scraper.http.options['headers']['Run'] = str(run)
            start = time.process_time()
            if error := check.run():
                raise RuntimeError(error)
            seconds.append(time.process_time() - start + SUBMISSION_SECONDS * len(submitted))
    return Cost(seconds[0], statistics.mean(seconds[1:]), len(submitted))


def main(queues: int = QUEUES, runs: int = 5) -> None:
    context = multiprocessing.get_context('spawn')
    port = context.Queue()
    server = context.Process(target=serve, args=(queues, runs, port), daemon=True)
    server.start()
    try:
        common = {'openmetrics_endpoint': f'http://127.0.0.1:{port.get(timeout=300)}/metrics', 'skip_proxy': True}
        names = {metric.family: metric.name for metric in catalog.SCRAPED}
        stock = {**common, 'namespace': 'kueue', 'metrics': [names]}
        stock_class = type('Stock', (OpenMetricsBaseCheckV2,), {'DEFAULT_METRIC_LIMIT': 0})
        ours = {**common, 'collect_workload_events': False}
        rows = [
            (f'{side}, {case}', check_class, instance | options)
            for case, options in CASES.items()
            for side, check_class, instance in (('stock', stock_class, stock), ('check', KueueCheck, ours))
        ]
        rows += [(f'check, {cut}', KueueCheck, ours | {option: False}) for cut, option in CUTS.items()]
        lines = page(queues, 0).count(b'\n')
        print(
            f'Scrape of {queues} ClusterQueues and {queues} LocalQueues ({lines:,} lines), CPU seconds with submissions'
        )
        print(f'{"":24}{"first run":>10}{"later runs":>12}{"submissions":>13}')
        for title, check_class, instance in rows:
            first, later, submitted = measure(check_class('kueue', {}, [instance]), runs)
            print(f'{title:24}{first:10.3f}{later:12.3f}{submitted:13,}')
    finally:
        server.kill()


if __name__ == '__main__':
    main()
