"""A server as a child process."""

import os
import shutil
import socket
import subprocess
import time

import pytest

HOST = '127.0.0.1'


def require(*programs):
    """Skips the test when a program is not on PATH, or fails it under REQUIRE_SERVERS=1."""
    if absent := [name for name in programs if not shutil.which(name)]:
        stop = pytest.fail if os.environ.get('REQUIRE_SERVERS') == '1' else pytest.skip
        stop(f'not on PATH: {", ".join(absent)}')


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=90):
    """Returns the condition's first true value."""
    deadline = time.perf_counter() + seconds
    while not (result := condition()):
        if time.perf_counter() > deadline:
            raise TimeoutError(f'waited {seconds} s for {what}')
        time.sleep(0.05)
    return result


class Process:
    """A server that logs to a file in the directory. It starts when the object is made."""

    def __init__(self, directory, program, flags):
        require(program)
        self._log = directory / f'{program}.log'
        command = [shutil.which(program), *(f'--{name}={value}' for name, value in flags.items())]
        with self._log.open('ab') as log:
            # An empty environment: the server must not find the machine's own cluster or proxy.
            self._child = subprocess.Popen(command, stdout=log, stderr=log, cwd=directory, env={})

    def wait_until(self, condition):
        """Fails at once, with the end of the log, if the server exits."""

        def alive_and_ready():
            if self._child.poll() is not None:
                raise RuntimeError(f'{self._log.stem} exited:\n{self._log.read_text()[-2000:]}')
            return condition()

        wait_until(alive_and_ready, f'{self._log.stem} to start (see {self._log})')

    def stop(self):
        self._child.kill()  # An API server that stops gracefully waits a minute for open watches.
        self._child.wait()
