"""Holds a built wheel against the checkout, and runs the installed check with only what the Agent bundles.

usage: python scripts/check_wheel.py WHEEL     (in an environment with the wheel but without its other dependencies)
"""

import importlib.util
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from datadog_checks.base.stubs import aggregator
from datadog_checks.kueue import KueueCheck
from datadog_checks.kueue.testing.fake_cluster import FakeCluster
from datadog_checks.kueue.testing.replay import Replay, catch_up, read_recording

SOURCE = Path(__file__).resolve().parent.parent / 'kueue'


def check_contents(path: str) -> None:
    with zipfile.ZipFile(path) as wheel:
        sizes = {entry.filename: entry.file_size for entry in wheel.infolist()}
        metadata = wheel.read(next(name for name in sizes if name.endswith('/METADATA'))).decode()
    files = [file for file in SOURCE.rglob('*') if file.is_file() and '__pycache__' not in file.parts]
    expected = {f'datadog_checks/kueue/{file.relative_to(SOURCE).as_posix()}' for file in files}
    shipped = {name for name in sizes if '.dist-info/' not in name}
    assert shipped == expected, shipped ^ expected
    assert path.endswith('-py3-none-any.whl')
    assert 'datadog_checks/kueue/data/conf.yaml.example' in shipped  # `agent integration install` needs both
    assert 'Requires-Dist: datadog-checks-base' in metadata
    assert sizes['datadog_checks/kueue/cli/demo.jsonl.gz'] < 400_000


def check_runs() -> None:
    assert not importlib.util.find_spec('rich'), 'this environment has more than an Agent'
    with FakeCluster() as server:
        replay = Replay(read_recording(SOURCE / 'cli/demo.jsonl.gz'), server)
        instance = {'openmetrics_endpoint': f'{server.url}/0/metrics', 'skip_proxy': True}
        check = KueueCheck(name='kueue', init_config={}, instances=(instance,))
        check.client = replay.client()
        for _ in replay.ticks():
            catch_up(check, server)
            assert check.run() == ''
        check.cancel()
    assert aggregator.events
    aggregator.assert_metric('kueue.cluster_queue.resource_usage.gpu')
    aggregator.assert_service_check('kueue.api.health', KueueCheck.OK)


def check_doctor_runs() -> None:
    """The wheel puts the commands into the Agent's container too, where nothing more can be installed."""
    with FakeCluster() as server, tempfile.TemporaryDirectory() as folder:
        kubeconfig = Path(folder, 'kubeconfig')
        kubeconfig.write_text(json.dumps(server.kubeconfig()))
        command = [Path(sys.executable).with_name('kueue-check'), 'doctor', '--kubeconfig', kubeconfig]
        done = subprocess.run(command, capture_output=True, text=True)
    assert 'May list workloads.' in done.stdout, done.stdout + done.stderr


def check_demo_runs() -> None:
    """The demo needs the recording and the job's manifest from the wheel, so it runs away from the checkout."""
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name('kueue-check'), 'demo']
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    assert 'GPU-hours' in done.stdout


if __name__ == '__main__':
    check_contents(sys.argv[1])
    check_runs()
    check_doctor_runs()
    check_demo_runs()
    print('The wheel is complete, and the check, doctor and the demo run on what the Agent bundles.')
