"""The checkpoint, as an Agent's restarts and moves meet it."""

import json
from pathlib import Path

import pytest
from datadog_checks.kueue.workloads import checkpoint
from datadog_checks.kueue.workloads.tracker import Cluster

from ..agent import START as T
from ..agent import eventually
from ..builders import Life

ADMITTED = [('a', 'quota_reserved'), ('a', 'admitted')]


@pytest.fixture
def stopped(api, agents, clock):
    """An Agent that has saved a checkpoint, and a job that is admitted while it is down."""

    def make(cancel=False, down=45, **options):
        api.add((job := Life('a', T)).wait(T))
        agent = agents(**options).run().run()
        agent.check.cancel() if cancel else agent.kill()
        api.add(job.admit(T + 5))
        clock.tick(down)
        return agent

    return make


def resume(agent, **edits):
    agent.instance |= edits
    agent.start()
    return agent.run().run().run()


def test_a_kill_loses_and_repeats_nothing(api, stopped):
    agent = resume(stopped())
    assert (agent.story, agent.warnings) == (ADMITTED, [])
    assert resume(agent.kill() or agent).story == ADMITTED
    assert (
        sum(query.get('limit') != '1' for path, query in api.requests if 'limit' in query and 'workloads' in path) == 1
    )


def test_an_edit_and_a_new_pod_ip_keep_the_checkpoint(api, stopped):
    agent = stopped(cancel=True, down=20, tags=['kube_endpoint_ip:10.0.0.1'])
    api.pages['new'] = api.pages['0']
    edits = {'openmetrics_endpoint': f'{api.url}/new/metrics', 'tags': ['kube_endpoint_ip:10.0.0.2'], 'timeout': 5}
    assert resume(agent, **edits).story == ADMITTED


@pytest.mark.parametrize('edit', [{'name': 'other'}, {'workload_events_namespaces': ['team']}])
def test_another_owner_starts_fresh(stopped, edit):
    agent = resume(stopped(), **edit)
    assert (agent.story, agent.warnings) == ([], [])


@pytest.mark.parametrize(
    ('how', 'trusted'),
    [
        ({'down': checkpoint.MAX_AGE}, True),
        ({'down': checkpoint.MAX_AGE + 1}, False),
        ({'cancel': True, 'down': 30}, True),
        ({'cancel': True, 'down': 31}, False),
        ({'empty_default_hostname': True, 'down': 300}, True),
        ({'empty_default_hostname': True, 'down': 301}, False),
    ],
)
def test_age(stopped, how, trusted):
    assert resume(stopped(**how)).story == (ADMITTED if trusted else [])


def test_expired_history_falls_back_to_what_a_list_proves(api, stopped):
    agent = stopped()
    api.add(brief := Life('brief', T + 6).admit(T + 6))
    api.delete(brief)
    api.expire_history()
    assert resume(agent).story == ADMITTED
    assert agent.count('workload.held_time.gpu') == 40


def test_a_rebuilt_cluster_is_listed_anew(api, stopped):
    for number in range(5):
        api.add(Life(f'old{number}', T).finish(T))
    agent = stopped()
    api.history.clear(), api.objects.clear()
    api.add(Life('new', T + 9).created)
    assert resume(agent).story == [('new', 'created'), ('a', 'deleted')]


def test_a_first_run_may_be_agent_check_so_it_writes_nothing(stopped):
    agent = stopped()
    before = dict(agent.cache)
    agent.start()
    agent.run()
    assert (agent.cache, agent.story) == (before, [])


def test_a_kill_during_a_write_repeats_nothing(api, agents, clock):
    api.add((job := Life('a', T)).wait(T))
    agent = agents().run().run()
    write = agent.check.write_persistent_cache

    def torn(key, value):
        write(key, value[: len(value) // 2])
        raise RuntimeError('killed')

    agent.check.write_persistent_cache = torn
    api.add(job.admit(T))
    assert agent.run().last.errors == ['killed']
    agent.kill()
    assert (resume(agent).story, agent.warnings) == (ADMITTED, [])


@pytest.mark.parametrize('damage', [lambda v: v[:-9], lambda v: '{"a": 1}', lambda v: '2' + v[1:], lambda v: '\u2603'])
@pytest.mark.parametrize('part', ['head', 'snapshot'])
def test_a_damaged_or_foreign_checkpoint_is_one_warning_and_no_flood(api, stopped, damage, part):
    agent = stopped()
    agent.cache.update({key: damage(value) for key, value in agent.cache.items() if part in key})
    resume(agent)
    assert agent.story == []
    assert ['The checkpoint' in warning for warning in agent.warnings] == [True]
    api.add(Life('b', T + 45).created)
    assert resume(agent.kill() or agent).story == [('b', 'created')]


def test_a_full_disk_does_not_stop_events(api, agents, clock):
    agent = agents().run()

    def full(*_):
        raise OSError('No space left on device')

    agent.check.write_persistent_cache = full
    api.add(Life('a', T).created)
    assert agent.run().run().run().story == [('a', 'created')]
    assert ['Cannot write the checkpoint' in warning for warning in agent.warnings] == [True]


def test_a_storm_is_spread_over_runs_and_survives_a_restart(api, agents, clock):
    agent = agents(max_events_per_run=10).run()
    api.add(*(Life(f'j{number:02}', T).created for number in range(35)))
    assert len(agent.run().run().events) == 20
    assert (agent.gauge('feed.events.backlog'), agent.count('workload.transitions')) == (15, 35)
    resume(agent.kill() or agent)
    assert agent.story == [(f'j{number:02}', 'created') for number in range(35)]
    assert max(len(run.events) for run in agent.runs) == 10


def test_a_storm_beyond_the_backlog_is_counted_and_warned_of(api, agents, clock, monkeypatch):
    monkeypatch.setattr('datadog_checks.kueue.workloads.outbox.BACKLOG', 5)
    agent = agents(max_events_per_run=10).run()
    api.add(*(Life(f'j{number}', T).created for number in range(35)))
    assert len(agent.run().run().events) == 15
    assert (agent.count('feed.events.dropped'), agent.count('workload.transitions')) == (20, 35)
    assert ['20 Workload events were dropped' in warning for warning in agent.warnings] == [True]


def test_format_1_opens_whole():
    """Written by the release that introduced the format. Never regenerate it: add a migration."""
    stored = json.loads((Path(__file__).parent.parent / 'fixtures/checkpoint-1.json').read_text())

    class Store:
        read = staticmethod(lambda key: stored['cache'].get(key, ''))

    places, unsent = checkpoint.Checkpoint(Store, Cluster(), stored['owner'], 60, 30).load(stored['saved'])
    tracker = places[''].tracker
    jobs = {uid: job._asdict() | {'workload': job.workload._asdict()} for uid, job in tracker.jobs.items()}
    found = {'jobs': jobs, 'finished': sorted(tracker.finished), 'unsent': [event._asdict() for event in unsent]}
    assert json.loads(json.dumps(found)) == stored['expected']
    assert (places[''].version, tracker.ledger.horizon) == (stored['version'], stored['saved'])


@pytest.mark.parametrize('list_only', [False, True])
def test_a_first_list_that_comes_after_the_first_save_is_saved(api, agents, clock, list_only):
    api.list_only = list_only
    api.add((job := Life('a', T)).admit(T), Life('old', T).finish(T))
    api.fail_with(403, lambda path, _: path.endswith('workloads'))
    agent = agents().run().run()
    api.fault = None
    eventually(lambda: clock.tick() and agent.run().health()[0] == 'OK')
    agent.kill()
    api.add(job.finish(clock.tick()))
    assert resume(agent).story == [('a', 'finished')]


def test_agent_check_with_check_rate_leaves_the_checkpoint_alone(stopped, clock, monkeypatch):
    agent = stopped()
    monkeypatch.setattr('datadog_checks.kueue.reporting.reporter.AGENT_RUNNING', True)
    before = dict(agent.cache)
    assert (resume(agent).story, agent.cache) == ([], before)
    clock.tick()
    assert agent.run().story == ADMITTED
