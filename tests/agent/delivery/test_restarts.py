"""The checkpoint, as an Agent's restarts and moves meet it."""

import json
from pathlib import Path

import pytest
from datadog_checks.kueue.agent.delivery import checkpoint, schedule
from datadog_checks.kueue.agent.delivery.position import Point

from ...builders import Life
from ...runner import START as T
from ...runner import eventually, play, warm_up

FORMAT_1 = Path(__file__).parents[2] / 'fixtures/checkpoint-1.json'
ADMITTED = [('a', 'quota_reserved'), ('a', 'admitted')]


@pytest.fixture
def stopped(api, agents, clock):
    """An Agent that has saved a checkpoint, and a job that is admitted while it is down."""

    def make(cancel=False, down=45, **options):
        api.add((job := Life('a', T)).wait(T))
        agent = warm_up(clock, agents(**options))
        agent.check.cancel() if cancel else agent.kill()
        api.add(job.admit(T + 5))
        clock.tick(down)
        return agent

    return make


@pytest.fixture
def resume(clock):
    def start_again(agent, **edits):
        agent.instance |= edits
        agent.restart()
        play(clock, agent.run())
        return agent.run().run()

    return start_again


def test_a_kill_loses_and_repeats_nothing(api, stopped, resume):
    agent = resume(stopped())
    assert agent.story == ADMITTED
    assert agent.warnings == []
    assert resume(agent).story == ADMITTED
    assert api.count() == 1


def test_an_edit_and_a_new_pod_ip_keep_the_checkpoint(api, stopped, resume):
    agent = stopped(cancel=True, down=20, tags=['kube_endpoint_ip:10.0.0.1'])
    api.pages['new'] = api.pages['0']
    edits = {'openmetrics_endpoint': f'{api.url}/new/metrics', 'tags': ['kube_endpoint_ip:10.0.0.2'], 'timeout': 5}
    assert resume(agent, **edits).story == ADMITTED


@pytest.mark.parametrize('edit', [{'name': 'other'}, {'workload_events_namespaces': ['team']}])
def test_another_owner_starts_fresh(stopped, edit, resume):
    agent = resume(stopped(), **edit)
    assert agent.story == []
    assert agent.warnings == []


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
def test_age(stopped, how, trusted, resume):
    assert resume(stopped(**how)).story == (ADMITTED if trusted else [])


def test_expired_history_falls_back_to_what_a_list_proves(api, stopped, resume):
    agent = stopped()
    api.add(brief := Life('brief', T + 6).admit(T + 6))
    api.delete(brief)
    api.expire_history()
    assert resume(agent).story == ADMITTED
    assert agent.count('workload.held_time.gpu') == 55


def test_a_rebuilt_cluster_is_listed_anew(api, stopped, resume):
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
    assert agent.cache == before
    assert agent.story == []


def test_a_kill_during_a_write_repeats_nothing(api, agents, clock, resume):
    api.add((job := Life('a', T)).wait(T))
    agent = warm_up(clock, agents())
    write = agent.check.write_persistent_cache

    def torn(key, value):
        write(key, value[: len(value) // 2])
        raise SystemError('killed')

    agent.check.write_persistent_cache = torn
    api.add(job.admit(T))
    assert agent.run().last.errors == ['killed']
    agent.kill()
    assert resume(agent).story == ADMITTED
    assert agent.warnings == []


@pytest.mark.parametrize('damage', [lambda v: v[:-9], lambda v: '{"a": 1}', lambda v: '9' + v[1:], lambda v: '\u2603'])
@pytest.mark.parametrize('part', ['head', 'snapshot'])
def test_a_damaged_or_foreign_checkpoint_is_one_warning_and_no_flood(api, stopped, damage, part, resume):
    agent = stopped()
    agent.cache.update({key: damage(value) for key, value in agent.cache.items() if part in key})
    resume(agent)
    assert agent.story == []
    assert ['The checkpoint' in warning for warning in agent.warnings] == [True]
    api.add(Life('b', T + 45).created)
    assert resume(agent).story == [('b', 'created')]


def test_a_full_disk_does_not_stop_events(api, agents, clock):
    agent = agents().run()

    def full(*_):
        raise OSError('No space left on device')

    agent.check.write_persistent_cache = full
    api.add(Life('a', T).created)
    play(clock, agent, runs=3)
    assert agent.story == [('a', 'created')]
    assert ['Cannot write the checkpoint' in warning for warning in agent.last.warnings] == [True]


def test_a_storm_is_spread_over_runs_and_survives_a_restart(api, agents, clock, resume):
    agent = warm_up(clock, agents(max_events_per_run=10))
    api.add(*(Life(f'j{number:02}', T).created for number in range(35)))
    assert len(agent.run().run().events) == 20
    assert agent.gauge('feed.events.backlog') == 15
    assert agent.count('workload.transitions') == 35
    resume(agent)
    assert agent.story == [(f'j{number:02}', 'created') for number in range(35)]
    assert max(len(run.events) for run in agent.runs) == 10


def test_a_storm_beyond_the_backlog_is_counted_and_warned_of(api, agents, clock, monkeypatch):
    monkeypatch.setattr('datadog_checks.kueue.agent.delivery.outbox.BACKLOG', 5)
    agent = warm_up(clock, agents(max_events_per_run=10))
    api.add(*(Life(f'j{number}', T).created for number in range(35)))
    assert len(agent.run().run().events) == 15
    assert agent.count('feed.events.dropped') == 20
    assert agent.count('workload.transitions') == 35
    assert ['20 Workload events were dropped' in warning for warning in agent.warnings] == [True]


def test_format_1_opens_whole():
    """Written by the release that introduced the format. Never regenerate it: add a migration."""
    stored = json.loads(FORMAT_1.read_text())

    class Store:
        read = staticmethod(lambda key: stored['cache'].get(key, ''))

    expected = stored['expected']
    contents = checkpoint.Checkpoint(Store, stored['owner'], 15, False).load(stored['saved']).contents
    store, point = contents.stores[None]
    assert point == Point(int(stored['version']), stored['saved'])
    assert sorted(store.finished) == expected['finished']
    assert store.jobs.keys() == expected['jobs'].keys()
    for uid, job in store.jobs.items():
        old = expected['jobs'][uid]
        assert job.transitions == old['events']
        assert job.workload.name == old['workload']['name']
        assert (job.workload.reserved_at or 0) == old['workload']['reserved']
    assert [each.event.text for each in contents.outbox.waiting.values()] == [old['text'] for old in expected['unsent']]


def test_an_upgrade_from_format_1_sends_what_waited_and_carries_on(api, agents, clock, monkeypatch):
    stored = json.loads(FORMAT_1.read_text())
    monkeypatch.setattr('datadog_checks.kueue.agent.feed.owner_id', lambda *_: stored['owner'])
    api.add((job := Life('b', T)).created)
    while api.resource_version != stored['version']:
        api.add(job.wait(T))
    agent = agents()
    agent.cache.update({f'kueue:workloads_{stored["owner"]}-{key}': value for key, value in stored['cache'].items()})
    api.add(job.finish(clock.tick(20)))
    play(clock, agent, runs=2)
    assert [event['msg_text'] for event in agent.events[:3]] == [old['text'] for old in stored['expected']['unsent']]
    assert agent.story[3:] == [('b', 'finished')]
    agent.restart()
    play(clock, agent, runs=2)
    assert len(agent.story) == 4
    assert agent.warnings == []


@pytest.mark.parametrize('list_only', [False, True])
def test_a_first_list_that_comes_after_the_first_save_is_saved(api, agents, clock, list_only, resume):
    api.list_only = list_only
    api.add((job := Life('a', T)).admit(T), Life('old', T).finish(T))
    api.fail_with(403, lambda path, _: path.endswith('workloads'))
    agent = warm_up(clock, agents())
    api.fault = None
    eventually(lambda: clock.tick() and agent.run().health()[0] == 'OK')
    agent.kill()
    api.add(job.finish(clock.tick()))
    assert resume(agent).story == [('a', 'finished')]


def test_agent_check_with_check_rate_leaves_the_checkpoint_alone(stopped, clock, monkeypatch):
    agent = stopped()
    monkeypatch.setattr(schedule, 'AGENT_RUNNING', True)
    before = dict(agent.cache)
    agent.start()
    assert agent.run().run().story == []
    assert agent.cache == before
    clock.tick()
    assert agent.run().story == ADMITTED


@pytest.mark.parametrize('pause', [1, 5, 20])
def test_agent_check_beside_the_live_instance_never_writes_its_checkpoint(api, agents, clock, pause):
    live, one_off, written = warm_up(clock, agents()), agents(), []
    one_off.cache = live.cache
    write = one_off.check.write_persistent_cache
    one_off.check.write_persistent_cache = lambda key, value: written.append(key) or write(key, value)
    for second in range(90):
        if second % pause == 0:
            one_off.run()
        if clock.tick(1) % 15 == T % 15:
            live.run()
    assert [key for key in written if not key.endswith('probe')] == []


def test_the_command_line_gives_agent_check_away(api, agents, clock, monkeypatch, tmp_path):
    (tmp_path / 'cmdline').write_bytes(b'agent check kueue -t 9 --pause 60000 '.replace(b' ', b'\0'))
    monkeypatch.setattr(schedule, '_COMMAND_LINE', tmp_path / 'cmdline')
    monkeypatch.setattr(schedule, 'AGENT_RUNNING', True)
    lease = api.add_lease()
    api.add(Life('a', T).admit(T))
    agent = agents(lease='datadog/kueue-check')
    play(clock, agent, runs=5)
    assert agent.cache == {}
    assert api.find('leases', 'datadog', 'kueue-check') == lease
    assert agent.gauge('workload.held_resources.gpu') == 1


def test_a_checkpoint_whose_writes_were_dropped_is_not_replayed(api, agents, clock, datadog_agent, monkeypatch, resume):
    agent = warm_up(clock, agents())
    monkeypatch.setattr(datadog_agent, 'write_persistent_cache', lambda *_: None)
    api.add(Life('a', T).admit(T))
    play(clock, agent, runs=2)
    assert ['run_path' in warning for warning in agent.last.warnings] == [True]
    play(clock, resume(agent), runs=2)
    assert agent.story == [('a', 'created'), *ADMITTED]
    assert agent.count('workload.held_time.gpu') <= clock.now - T


def test_a_cache_that_cannot_be_read_stops_nothing(api, agents, clock, datadog_agent, monkeypatch, caplog):
    def broken(key):
        raise RuntimeError('not a directory')

    monkeypatch.setattr(datadog_agent, 'read_persistent_cache', broken)
    agent = agents().run()
    api.add(Life('a', T).created)
    play(clock, agent, runs=3)
    assert agent.story == [('a', 'created')]
    assert all(['run_path' in warning for warning in run.warnings] == [True] for run in agent.runs)
    assert caplog.text.count('run_path') == 1


def test_time_that_an_old_checkpoint_leaves_uncounted_is_a_gap(stopped, resume):
    assert resume(stopped(down=4000)).count('feed.gap.seconds') == 4000


def test_a_job_that_vanishes_while_history_expires_is_a_gap(api, stopped, resume):
    agent = stopped()
    api.delete(Life('a', T).created)
    api.expire_history()
    assert resume(agent).count('feed.gap.seconds') == 45


def test_expired_history_in_which_no_job_vanished_is_no_gap(api, stopped, resume):
    agent = stopped()
    api.add(Life('a', T).finish(T + 9, 'OutOfSync'))
    api.expire_history()
    assert resume(agent).count('feed.gap.seconds') == 0


def test_a_new_label_tag_reaches_the_jobs_of_the_checkpoint(api, agents, clock, resume):
    api.add(Life('a', T, labels={'user': 'ada'}).admit(T))
    agent = resume(warm_up(clock, agents()), workload_labels_as_tags={'user': 'user'})
    assert agent.gauge('workload.held_resources.gpu', user='ada') == 1
