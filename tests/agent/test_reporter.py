"""What an instance follows, and what it says about itself."""

import threading

import pytest
from datadog_checks.kueue.kube import reflector
from datadog_checks.kueue.state.store import WorkloadStore

from ..builders import Life, cluster_queue
from ..runner import START as T
from ..runner import play, warm_up

pytestmark = pytest.mark.usefixtures('clock')
MANY_NAMESPACES = ['team', *(f'team-{number}' for number in range(999))]


def test_an_instance_with_no_endpoint_reports_on_workloads_only(api, agents, clock):
    agent = agents(openmetrics_endpoint=None, tags=['shard:a'], report_workloads='leader').run()
    api.add(Life('a', T).admit(T))
    play(clock, agent)
    assert len(agent.events) == 3
    assert agent.count('workload.held_time.gpu', shard='a') == 15
    assert agent.gauge('feed.lag.seconds', shard='a') == 0
    assert [check['name'] for check in agent.last.service_checks] == ['kueue.api.health']


def test_datadogs_own_kueue_events_leave_the_metrics_on(api, agents, datadog_agent, monkeypatch):
    monkeypatch.setattr(datadog_agent, 'get_config', lambda key: key == 'cluster_agent.kueue.enabled')
    api.add(Life('a', T).admit(T))
    assert agents(collect_workload_events=False).run().gauge('workload.held_resources.gpu') == 1


def test_a_thousand_namespaces_share_one_watch(api, agents, clock):
    api.fail_with(403, lambda path, _: path.endswith('localqueues'))
    api.add(Life('old', T, namespace='elsewhere').admit(T))
    before = set(threading.enumerate())
    agent = agents(workload_events_namespaces=MANY_NAMESPACES).run()
    api.add(Life('a', T).admit(T), Life('b', T, namespace='team-7').admit(T), Life('c', T, namespace='other').admit(T))
    play(clock, agent)
    assert {name for name, _ in agent.story} == {'a', 'b'}
    assert agent.gauge('workload.held_resources.gpu') == 2
    assert [thread.name for thread in set(threading.enumerate()) - before].count('kueue-reflector') == 1


def test_a_thousand_namespaces_without_rights_to_the_whole_cluster_are_told_the_limit(api, agents):
    api.fail_with(403, lambda path, _: path.endswith('/workloads'))
    status, message = agents(workload_events_namespaces=MANY_NAMESPACES).run().health()
    assert status == 'CRITICAL'
    assert 'more than 100 workload_events_namespaces' in message


def test_a_late_watch_shows_its_lag_and_bills_no_time_that_it_cannot_prove(api, agents, clock, monkeypatch):
    monkeypatch.setattr(reflector, '_CATCH_UP_SECONDS', 0.01)
    api.add((job := Life('a', T)).admit(T))
    agent = agents().run()
    api.watch_delay = 180
    api.add(job.finish(clock.tick(10)))
    play(clock, agent, runs=10)
    assert agent.gauge('feed.lag.seconds') == 160
    assert agent.health()[0] == 'WARNING'
    assert agent.count('workload.held_time.gpu') == 0
    play(clock, agent, runs=2)
    assert agent.count('workload.held_time.gpu') == 10
    assert agent.health()[0] == 'OK'


def test_an_exception_for_one_record_costs_no_other_and_leads_to_a_new_list(api, agents, clock, monkeypatch):
    apply, failures = WorkloadStore.apply, [ZeroDivisionError()]

    def fails_once(store, workload, *arguments):
        if workload.name == 'job-odd' and failures:
            raise failures.pop()
        apply(store, workload, *arguments)

    monkeypatch.setattr(WorkloadStore, 'apply', fails_once)
    agent = agents().run()
    api.add(Life('odd', T).admit(T), Life('good', T).admit(T))
    play(clock, agent)
    assert {name for name, _ in agent.story} == {'good'}
    assert ['team/job-odd' in each and 'ZeroDivisionError' in each for each in agent.last.warnings] == [True]
    play(clock, agent)
    assert len(agent.story) == 6
    assert agent.gauge('workload.held_resources.gpu') == 2
    assert agent.last.warnings == []


def test_a_write_that_contradicts_the_store_leads_to_a_new_list(api, agents, clock):
    """After a restore, the versions may pass ours again before anyone has asked."""
    backup, agent = api.resource_version, agents().run()
    api.add(Life('ghost', T).admit(T))
    play(clock, agent)
    job = Life('a', T, gpus=2)
    with api.changed:
        api.restore(backup)
        api.add(job.created, job.admit(T))
    play(clock, agent, runs=2)
    assert agent.gauge('workload.held_resources.gpu') == 2


@pytest.mark.parametrize('code', [403, 500])
def test_unreadable_cluster_queues_are_on_every_runs_status_and_logged_once(api, agents, clock, caplog, code):
    api.add(cluster_queue(), plural='clusterqueues')
    api.fail_with(code, lambda path, _: path.endswith('/clusterqueues'))
    agent = agents()
    play(clock, agent, runs=6)
    assert all(['ClusterQueues cannot be read' in each for each in run.warnings] == [True] for run in agent.runs)
    assert caplog.text.count('ClusterQueues cannot be read') == 1
    api.fault = None
    play(clock, agent, runs=4)
    assert agent.last.warnings == []


def test_a_run_that_is_cancelled_sends_no_bad_status(api, agents, clock):
    agent = warm_up(clock, agents())

    def cancel(handler, *_):
        agent.check.cancel()
        return True

    api.fault = cancel
    play(clock, agent)
    assert [check for check in agent.last.service_checks if check['status'] != 'OK'] == []
    assert agent.last.warnings == []
    assert agent.last.errors == []
