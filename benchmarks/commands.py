"""Times the commands as processes, against a loopback server. Run with `python -m benchmarks.commands`.

`rebalance` needs a Prometheus, and has a benchmark of its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import orjson

from tests.builders import page

from .command_clusters import GeneratedCluster, Size, changed_queue_file, job_file

QUESTIONS = ('queues', 'queues --json', 'queues -q 0', 'jobs', 'why 0/last', 'fits -f job.json', 'fits -f queue.json')
WITH_ENDPOINT = ('doctor --endpoint {url}', 'run --runs 1 --endpoint {url}')
CLUSTERS = {
    'small': (Size(10, 1, nodes=4, pods=40), ('--version', *QUESTIONS, 'topology', *WITH_ENDPOINT, 'demo')),
    'many-queues': (Size(20_000, 500), (*QUESTIONS, *WITH_ENDPOINT)),
    'one-queue': (Size(20_000, 1), QUESTIONS),
    'many-nodes': (Size(20_000, 500, nodes=5000, pods=150_000), (*QUESTIONS, 'topology', 'topology --json')),
}


class Cost(NamedTuple):
    cpu_seconds: float
    seconds: float


def measure(arguments, directory):
    # Modules are compiled once and then cached, as after an ordinary install.
    environment = {
        'KUBECONFIG': str(directory / 'kubeconfig'),
        'PYTHONPATH': os.environ.get('PYTHONPATH', ''),
        'PYTHONPYCACHEPREFIX': str(directory),
    }
    command = [sys.executable, '-m', 'datadog_checks.kueue', *arguments]
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment, cwd=directory
    ) as run:
        errors = run.stderr.read().decode()
        _, status, usage = os.wait4(run.pid, 0)
    # `doctor` rightly fails this cluster, which has no Service and no roles, but it says so on standard output.
    if status and (errors or arguments[0] != 'doctor'):
        raise RuntimeError(f'{" ".join(arguments)} failed: {errors}')
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start)


def main(clusters=tuple(CLUSTERS), only=None, tries=3):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / 'queue.json').write_bytes(changed_queue_file())
        for cluster in clusters:
            size, commands = CLUSTERS[cluster]
            print(f'{cluster}: {size}\n  CPU seconds  seconds  (best of {tries})')
            with GeneratedCluster(size) as server:
                server.pages['0'] = page()
                (directory / 'kubeconfig').write_bytes(orjson.dumps(server.kubeconfig()))
                (directory / 'job.json').write_bytes(job_file(size))
                for command in commands:
                    arguments = command.format(url=f'{server.url}/0/metrics').split()
                    if not only or arguments[0] in only:
                        cost = min(measure(arguments, directory) for _ in range(tries))
                        print(f'  {cost.cpu_seconds:11.2f} {cost.seconds:8.2f}  {command}', flush=True)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--cluster', action='append', choices=CLUSTERS, help='default: all')
    parser.add_argument('--command', action='append', help='default: all')
    parser.add_argument('--tries', type=int, default=3)
    args = parser.parse_args()
    main(args.cluster or tuple(CLUSTERS), args.command, args.tries)
