"""CPU and memory of following Workloads, beside one stock list per run. The server runs in a process of its own."""

import multiprocessing
import resource
import statistics
import time

from datadog_checks.base.stubs import aggregator, tagger
from datadog_checks.kueue import KueueCheck
from kubernetes import client, config

from tests.builders import Life, page
from tests.fake_api import FakeApi

from .command_clusters import GeneratedCluster, Size
from .scrape import SUBMISSION_SECONDS

SIZES = ((200, 5), (20_000, 500))  # Workloads, queues
SOAK, SOAK_BATCH = 100_000, 1000
SPAWN = multiprocessing.get_context('spawn')


def serve(pipe, workloads, queues, list_only):
    """Answers each number with that many whole lives, or, for None, by finishing 1% of the Workloads."""
    with FakeApi() as api:
        api.list_only, api.pages['0'] = list_only, page()
        with GeneratedCluster(Size(workloads, queues)) as generated:
            for (plural, namespace), items in generated.lists.items():
                api.add(*(items if namespace is None else ()), plural=plural)
        running = [raw for raw in api.objects['workloads'].values() if len(raw['status']['conditions']) == 2]
        pipe.send((api.url, api.kubeconfig()))
        while True:
            lives, now = pipe.recv(), time.time()
            for number in range(lives or 0):
                life = Life(f'{now}-{number}', now, namespace=str(number % queues))
                api.add(life.created, life.admit(now, cluster_queue=str(number % queues)), life.finish(now))
                api.delete(life.raw)
            for _ in range(0 if lives else workloads // 100):
                raw = running.pop()
                finished = Life('any', now).finish(now)['status']['conditions']
                api.add(raw | {'status': raw['status'] | {'conditions': raw['status']['conditions'] + finished}})
            pipe.send(api.resource_version)


class Bench:
    """The check in this process, with submissions thrown away and 15 s added to the monotonic clock per run."""

    def __init__(self, *cluster):
        self.pipe, theirs = SPAWN.Pipe()
        SPAWN.Process(target=serve, args=(theirs, *cluster), daemon=True).start()
        self.url, self.kubeconfig = self.pipe.recv()
        self.events = self.skipped = self.submissions = 0
        monotonic = time.monotonic
        time.monotonic = lambda: monotonic() + self.skipped
        tagger.tag = lambda *_: []
        aggregator.submit_metric = aggregator.submit_service_check = self._count_submission
        aggregator.submit_event = self._count_event
        self.start()

    def _count_submission(self, *_):
        self.submissions += 1

    def _count_event(self, *_):
        self.events += 1
        self.submissions += 1

    def _cpu_seconds(self):
        """The process's own time so far, and what its submissions would have cost in an Agent."""
        return time.process_time() + SUBMISSION_SECONDS * self.submissions

    def start(self):
        instance = {'openmetrics_endpoint': f'{self.url}/0/metrics', 'kube_config_dict': self.kubeconfig}
        self.check = KueueCheck('kueue', {}, [instance | {'skip_proxy': True, 'max_events_per_run': 5000}])

    def first_run(self):
        """However many runs it takes until the Workloads are in."""
        start = self._cpu_seconds()
        self._run()
        while self.check.reporter.subscriptions[0].store is None:
            self._run()
        return self._cpu_seconds() - start

    def later_run(self, lives=None):
        start = self._cpu_seconds()
        self.pipe.send(lives)
        version, feed = self.pipe.recv(), self.check.reporter.subscriptions[0].reflector
        while feed.mode == 'watch' and feed.version != version:
            time.sleep(0.05)
        self.skipped += 15
        self._run()
        return self._cpu_seconds() - start

    def _run(self):
        error = self.check.run()
        if error or (error := self.check.reporter.subscriptions[0].problem):
            raise RuntimeError(error)
        self.check.reporter.subscriptions[0].reflector.wait(600)


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def ours(results, workloads, queues, list_only):
    bench = Bench(workloads, queues, list_only)
    before, first = peak_mib(), bench.first_run()
    later = statistics.mean(bench.later_run() for _ in range(4 if list_only else 16))
    memory = peak_mib() - before
    bench.check.cancel()
    bench.start()
    results.put(f'{first:9.3f} {later:9.3f} {memory:8.0f} {bench.first_run():9.3f}')


def stock(results, workloads, queues):
    bench = Bench(workloads, queues, True)
    api, before = client.CustomObjectsApi(config.new_client_from_config_dict(bench.kubeconfig)), peak_mib()
    seconds = []
    for _ in range(3):
        start = time.process_time()
        api.list_cluster_custom_object('kueue.x-k8s.io', 'v1beta2', 'workloads')
        seconds.append(time.process_time() - start)
    results.put(f'{seconds[0]:9.3f} {statistics.mean(seconds[1:]):9.3f} {peak_mib() - before:8.0f}')


def soak(results):
    bench, peaks = Bench(10, 50, False), []
    bench.first_run()
    for _ in range(5):
        for _ in range(SOAK // SOAK_BATCH // 5):
            bench.later_run(SOAK_BATCH)
        peaks.append(f'{peak_mib():.1f}')
    results.put(f'{bench.events:,} events; peak MiB after each fifth: {", ".join(peaks)}')


def alone(measure, *arguments):
    """In a new process, so that its peak memory is its own."""
    results = SPAWN.SimpleQueue()
    process = SPAWN.Process(target=measure, args=(results, *arguments))
    process.start()
    process.join()
    if process.exitcode:
        raise RuntimeError(f'{measure.__name__} failed')
    return results.get()


def main():
    print('Workloads  side       first run later run peak MiB   restart   (CPU seconds)')
    for workloads, queues in SIZES:
        print(f'{workloads:9}  stock list', alone(stock, workloads, queues))
        print(f'{workloads:9}  watch     ', alone(ours, workloads, queues, False))
        print(f'{workloads:9}  list only ', alone(ours, workloads, queues, True))
    print(f'Soak, {SOAK:,} Workloads created, run and deleted:', alone(soak))
