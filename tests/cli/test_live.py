import time
from contextlib import closing

import pytest
from datadog_checks.kueue.cli import live as live_module
from datadog_checks.kueue.cli.live import LiveReader
from datadog_checks.kueue.cli.reader import ClusterReader
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client

from ..builders import Life, cluster_queue, local_queue


@pytest.fixture
def reader(api, monkeypatch):
    monkeypatch.setattr(live_module, 'QUEUES_SECONDS', 0)
    monkeypatch.setattr(live_module, 'RELIST_SECONDS', 0)
    api.add(cluster_queue(), plural='clusterqueues')
    api.add(local_queue(), plural='localqueues')
    api.add(Life('first', 1000).wait(1000))
    with closing(Client(credentials.from_dict(api.kubeconfig()))) as client:
        reader = ClusterReader(client)
        reader.read_users_of({'research'})
        yield reader


def until(live, condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
        live.update()


def names(reader):
    return sorted(workload.name for workload in reader.workloads.values())


def test_writes_and_deletions_arrive_on_the_watch(api, reader):
    with LiveReader(reader) as live:
        api.add(Life('second', 1000).wait(1000))
        api.delete(Life('first', 1000).raw)
        until(live, lambda: names(reader) == ['job-second'])
    assert api.count(watch=True) == 1


def test_a_user_who_may_not_watch_gets_new_lists(api, reader):
    api.fail_with(403, lambda path, query: 'watch' in query)
    with LiveReader(reader) as live:
        api.add(Life('second', 1000).wait(1000))
        api.delete(Life('first', 1000).raw)
        until(live, lambda: names(reader) == ['job-second'])
        assert live.problem is None


def test_a_namespace_that_starts_to_use_the_queue_is_followed_too(api, reader):
    with LiveReader(reader) as live:
        api.add(local_queue('newcomer'), plural='localqueues')
        until(live, lambda: 'newcomer' in reader.listings)
        api.add(Life('second', 1000, namespace='newcomer').wait(1000))
        until(live, lambda: names(reader) == ['job-first', 'job-second'])


def test_a_failing_api_server_is_a_problem_until_it_recovers(api, reader):
    with LiveReader(reader) as live:
        api.fail_with(500, lambda path, query: path.endswith('clusterqueues'))
        until(live, lambda: live.problem)
        assert 'research' in reader.queues.cluster_queues
        api.fault = None
        until(live, lambda: not live.problem)
