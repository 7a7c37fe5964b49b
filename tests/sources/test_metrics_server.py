from datetime import UTC, datetime

import pytest
from datadog_checks.kueue.kube.errors import refused
from datadog_checks.kueue.kube.listing import Listing, try_decode
from datadog_checks.kueue.problem import Problem
from datadog_checks.kueue.rebalance.planner.policy import Policy
from datadog_checks.kueue.sources import metrics_server

from ..rebalance.objects import GIB, NOW, node, snapshot


class Server:
    """Stands in for the lists and the clock. It scrapes every `resolution` seconds, and finds the next CPU figure."""

    def __init__(self, monkeypatch, *cores, resolution=15, age=0):
        self.cores, self.resolution, self.age, self.elapsed, self.listed = cores, resolution, age, 0, []
        monkeypatch.setattr(metrics_server, 'read_list', self.read_list)
        monkeypatch.setattr(metrics_server.time, 'sleep', self.sleep)
        self.source = metrics_server.MetricsServerLoad(None, 180, Policy().is_hot)

    def sleep(self, seconds):
        self.elapsed += seconds

    def read_list(self, _, path, decode):
        scrape = self.elapsed // self.resolution
        at = datetime.fromtimestamp(NOW + scrape * self.resolution - self.age, UTC).isoformat()
        usage = {'cpu': f'{self.cores[scrape] * 10**9}n', 'memory': '10485760Ki'}
        raw = {'metadata': {'name': 'n'}, 'timestamp': at, 'usage': usage}
        if path.endswith('/pods'):
            container = {'usage': {'cpu': f'{self.cores[scrape] * 100}m', 'memory': '1Gi'}}
            raw = {'metadata': {'namespace': 'team', 'name': 'p'}, 'timestamp': at, 'containers': [container] * 2}
        self.listed.append(path.rpartition('/')[2])
        return Listing(NOW + self.elapsed, records={'': try_decode(decode, raw)})

    def node_load(self):
        return self.source.read_nodes(snapshot(node('n', 0)).nodes.values())['n']


@pytest.mark.parametrize(('cores', 'percent'), [((70, 100, 72), 72), ((90, 20, 95), 90)])
def test_one_odd_sample_neither_makes_a_node_hot_nor_hides_one(monkeypatch, cores, percent):
    server = Server(monkeypatch, *cores)
    assert server.node_load() == (percent, 10)
    assert server.elapsed == 30


def test_a_sample_that_is_read_again_counts_once(monkeypatch):
    assert Server(monkeypatch, 100, 40, resolution=60).node_load() == (40, 10)


def test_a_pods_load_is_the_sum_of_its_containers(monkeypatch):
    server = Server(monkeypatch, 85, 90, 95)
    server.node_load()
    loads = server.source.read_pods([('team', 'p'), ('team', 'new')])
    assert loads['team', 'p'] == (18, 2 * GIB)
    assert 'missing' in loads['team', 'new']


def test_pods_are_not_listed_in_a_calm_cluster(monkeypatch):
    server = Server(monkeypatch, 10, 10, 10)
    server.node_load()
    assert server.listed == ['nodes'] * 3


@pytest.mark.parametrize(('cores', 'age', 'reason'), [(90, 200, 'missing or stale'), (250, 0, 'out of range')])
def test_load_that_cannot_be_trusted_says_why(monkeypatch, cores, age, reason):
    assert reason in Server(monkeypatch, *[cores] * 3, age=age).node_load()


@pytest.mark.parametrize(('code', 'message'), [(404, 'not installed'), (503, 'is down'), (403, 'rebalance/rbac.yaml')])
def test_a_missing_server_or_right_names_both_ways_out(monkeypatch, code, message):
    def fail(*_):
        raise refused('GET', code, {})

    server = Server(monkeypatch)
    monkeypatch.setattr(metrics_server, 'read_list', fail)
    with pytest.raises(Problem, match=f'{message}.*--prometheus-url'):
        server.node_load()
