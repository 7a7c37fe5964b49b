"""Times `queues` and `why` as processes, against a loopback server. Run with `python -m benchmarks.commands`."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import orjson
from datadog_checks.kueue.testing.fake_cluster import FakeCluster
from datadog_checks.kueue.testing.replay import read_recording

from tests.builders import GPU, Life, cluster_queue, local_queue

RECORDING = Path(__file__).parent.parent / 'tests/fixtures/v0.19.2/recording.jsonl.gz'
CLUSTERS = ((10, 1), (20_000, 500), (20_000, 1))  # Workloads, queues
TRIES = 3


def fill(server, workloads, queues):
    """A third each finished, running and waiting, with a recorded Workload's bulk. The last to wait is 0/last."""
    rng, now = random.Random(1), int(time.time())
    recorded = next(
        raw
        for record in read_recording(RECORDING)
        if record['kind'] == 'get' and record['path'].endswith('/workloads')
        for raw in record['body']['items']
    )
    kind = {'apiVersion': recorded['apiVersion'], 'kind': recorded['kind']}
    template = recorded['spec']['podSets'][0]['template']
    template['spec']['containers'][0]['resources'] = {'limits': {GPU: '1'}}
    for queue in map(str, range(queues)):
        gpus = {'h100': workloads // queues // 3}
        server.write('clusterqueues', cluster_queue(queue, gpus, gpus))
        server.write('localqueues', local_queue(queue, 'gpu', queue))
    for number in range(workloads - 1):
        queue, state = str(number % queues), number // queues % 3
        life = Life(str(number), now - 7200 - number % 3600, namespace=queue)
        if state == 0:
            life.wait(now - 7200)
        else:
            life.admit(start := now - rng.randrange(3600) - 3600 * (state - 1), cluster_queue=queue)
            if state == 2:
                life.finish(start + rng.randint(1800, 3600))
        life.raw['metadata']['managedFields'] = recorded['metadata']['managedFields']
        life.raw['spec']['podSets'][0]['template'] = template
        server.write('workloads', kind | life.raw)
    server.write('workloads', kind | Life('last', now, namespace='0').wait(now))


def _measure(arguments, environment):
    """Seconds, and CPU seconds."""
    start = time.perf_counter()
    command = [sys.executable, '-m', 'datadog_checks.kueue', *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f'{command} failed')
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def main():
    print(f'{"command":14} Workloads  queues  seconds  CPU seconds   (best of {TRIES})')
    with tempfile.TemporaryDirectory() as directory:
        kubeconfig = Path(directory, 'kubeconfig')
        # With compiled modules, as after an ordinary install.
        environment = {'KUBECONFIG': str(kubeconfig), 'PYTHONPYCACHEPREFIX': directory}
        for workloads, queues in CLUSTERS:
            with FakeCluster() as server:
                fill(server, workloads, queues)
                kubeconfig.write_bytes(orjson.dumps(server.kubeconfig()))
                for command in (*(['--version'] if workloads < 100 else []), 'queues', 'queues --json', 'why 0/last'):
                    seconds, cpu = min(_measure(command.split(), environment) for _ in range(TRIES))
                    print(f'{command:14} {workloads:9} {queues:7} {seconds:8.2f} {cpu:12.2f}')


if __name__ == '__main__':
    main()
