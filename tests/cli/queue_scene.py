"""A cluster for `queues` and `why` to look at."""

import time

import orjson
import pytest
from datadog_checks.kueue.cli.main import main

from ..builders import Life, cluster_queue, local_queue
from ..fake_api import FakeApi

TOO_BIG = (
    "couldn't assign flavors to pod set main: insufficient quota for nvidia.com/gpu in flavor h100, "
    'request > maximum capacity (64 > 2)'
)


class Commands:
    """Runs commands against a fake cluster."""

    def __init__(self, api, kubeconfig, capsys):
        self.api, self.kubeconfig, self._capsys, self.now = api, kubeconfig, capsys, int(time.time())
        kubeconfig.write_bytes(orjson.dumps(api.kubeconfig()))

    def run(self, *arguments):
        status = main([*arguments, '--kubeconfig', str(self.kubeconfig)])
        return status, *self._capsys.readouterr()

    def text(self, *arguments):
        status, out, err = self.run(*arguments)
        assert (status, err) == (0, '')
        return out

    def json(self, *arguments):
        return orjson.loads(self.text(*arguments, '--json'))

    def error(self, *arguments):
        status, out, err = self.run(*arguments)
        assert (status, out) == (1, '')
        return err


class Scene(Commands):
    """The namespaces `team` and `other` share the two GPUs of `research`. `far` has a ClusterQueue of its own."""

    def __init__(self, api, kubeconfig, capsys):
        super().__init__(api, kubeconfig, capsys)
        self.research()
        api.add(cluster_queue('distant'), plural='clusterqueues')
        api.add(local_queue(), local_queue('other'), local_queue('far', cluster_queue='distant'), plural='localqueues')

    def research(self, **options):
        self.api.add(cluster_queue(quotas={'h100': 2}, reserved={'h100': 2}, **options), plural='clusterqueues')

    def life(self, name, age=600, **options):
        return Life(name, self.now - age, **options)

    def waiting(self, name, age=600, message=None, **options):
        life = self.life(name, age, **options)
        self.api.add(life.wait(self.now - age, *filter(None, [message])))

    def busy(self):
        """Runs take an hour. The two that run now end in 10 and 40 minutes."""
        for number in range(-2, 20):
            start = self.now - 4800 - 1800 * number
            life = Life(f'run-{number}', start)
            life.admit(start)
            self.api.add(life.raw if number < 0 else life.finish(start + 3600))

    def tenant(self, then=None):
        """Only what is in the namespace `team` may be read."""

        def fault(handler, path, query):
            if path.count('/') > 3 and '/namespaces/team/' not in path:
                handler.refuse(403, 'forbidden')
                return True
            return then and then(handler, path, query)

        self.api.fault = fault


@pytest.fixture(name='scene')
def scene_fixture(tmp_path, capsys):
    with FakeApi() as api:
        yield Scene(api, tmp_path / 'kubeconfig', capsys)
