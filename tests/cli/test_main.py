"""The commands as processes, since a failing output shows only when Python itself exits."""

import os
import subprocess
import sys

import orjson
import pytest


@pytest.fixture
def queues(api, tmp_path):
    """Runs `queues` with the given standard output."""
    kubeconfig = tmp_path / 'kubeconfig'
    kubeconfig.write_bytes(orjson.dumps(api.kubeconfig()))

    def run(stdout, *arguments):
        command = [sys.executable, '-m', 'datadog_checks.kueue', 'queues', '--kubeconfig', kubeconfig, *arguments]
        return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=60)

    return run


@pytest.mark.skipif(not os.path.exists('/dev/full'), reason='needs a device that is always full')
def test_a_full_disk_is_one_line_of_error(queues):
    with open('/dev/full', 'w') as full:
        done = queues(full, '--json')
    assert done.returncode == 1
    assert done.stderr.startswith('error: Cannot write the output: No space left on device.')
    assert done.stderr.count('\n') == 1


def test_a_closed_pipe_ends_the_command_quietly(queues):
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    done = queues(writing_end)
    os.close(writing_end)
    assert done.returncode == 0
    assert done.stderr == ''
