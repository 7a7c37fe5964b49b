"""The Lease's promises, through the whole check."""

from collections import Counter

import pytest
from datadog_checks.kueue.agent.delivery.lease import MAX_AGE_SECONDS, LeaseName, read_lease

from ...builders import Life, page, stamp
from ...runner import START as T
from ...runner import eventually, play, warm_up

LEASE = 'datadog/kueue-check'
LIFE = ['created', 'quota_reserved', 'admitted', 'finished']


@pytest.fixture
def leased(api, agents):
    """Makes cluster checks that share a Lease. A job holds one GPU throughout."""
    api.add_lease()
    api.add(Life('long', T - 100).admit(T - 100))
    return lambda *args, **options: agents(*args, **{'lease': LEASE, 'empty_default_hostname': True, **options})


def stored(api):
    return api.find('leases', 'datadog', 'kueue-check')


def story(*agents):
    return [step for agent in agents for step in agent.story]


def total(name, *agents, **tags):
    return sum(agent.count(name, **tags) for agent in agents)


def gpu_seconds(*agents):
    """Since T. `warm_up` starts an interval earlier."""
    return total('workload.held_time.gpu', *agents) - 15


def live_briefly(api, name, at, deleted=True):
    """Holds a GPU for three seconds."""
    job = Life(name, at)
    api.add(job.admit(at), job.finish(at + 3))
    if deleted:
        api.delete(job.raw)


def is_lease(path, query):
    return '/leases/' in path


def test_of_two_instances_one_reports(api, leased, clock):
    one, other = leased(), leased(name='other', report_workloads='always')
    warm_up(clock, one, other)
    live_briefly(api, 'a', T + 1)
    play(clock, one, other, runs=3)
    assert story(one) == [('a', kind) for kind in LIFE]
    assert gpu_seconds(one) == 45 + 3
    assert other.events == []
    assert other.gauge('workload.held_resources.gpu') is None
    assert other.health()[0] == 'OK'
    assert one.warnings == other.warnings == []


@pytest.mark.parametrize('how', ['killed', 'unscheduled'])
@pytest.mark.parametrize('keeps_cache', [False, True])
def test_a_rollout_loses_and_doubles_nothing(api, leased, clock, how, keeps_cache):
    old = warm_up(clock, leased())
    old.kill() if how == 'killed' else old.unschedule()
    live_briefly(api, 'a', T + 1)
    new = leased()
    new.cache = dict(old.cache) if keeps_cache else {}
    play(clock, new, runs=3 if how == 'killed' else 2)
    assert story(old, new) == [('a', kind) for kind in LIFE]
    assert gpu_seconds(old, new) == clock.now - T + 3
    assert total('feed.gap.seconds', old, new) == 0
    assert api.count() == (1 if keeps_cache else 2)


def test_a_followers_instance_takes_over_within_four_intervals(api, leased, clock):
    api.pages['1'] = page(leader=False)
    old, new = (leased(replica, tags=[f'kube_endpoint_ip:10.0.0.{replica}']) for replica in '01')
    warm_up(clock, old, new)
    job = Life('a', T + 2)
    api.add(job.admit(T + 2))
    play(clock, old, new)
    old.kill()
    api.add(job.finish(T + 20))
    play(clock, new, runs=3)
    assert story(old, new) == [('a', kind) for kind in LIFE]
    assert gpu_seconds(old, new) == 60 + 18
    assert total('workload.transitions', old, new) == 4


def test_report_workloads_leader_keeps_the_lease_with_kueues_leader(api, leased, clock):
    api.pages['1'] = page(leader=False)
    tags = ['kube_endpoint_ip:10.0.0.1']
    second, first = (leased(replica, report_workloads='leader', tags=tags) for replica in '10')
    warm_up(clock, second, first)
    assert first.gauge('workload.held_resources.gpu') == 1
    api.pages |= {'0': page(leader=False), '1': page()}
    play(clock, first, second, runs=3)
    assert first.gauge('workload.held_resources.gpu') is None
    assert second.gauge('workload.held_resources.gpu') == 1
    assert gpu_seconds(first, second) == 45


@pytest.mark.parametrize('standby', [False, True])
@pytest.mark.parametrize('route', ['watch', 'exact list', 'stamps', 'list only'])
def test_a_backlog_moves_with_the_lease(api, leased, clock, route, standby):
    """The limit of 7 splits the three events of one write."""
    api.list_only = route == 'list only'
    old, new = leased(max_events_per_run=7), leased(max_events_per_run=7)
    running = [old, new] if standby else [old]
    warm_up(clock, *running)
    api.add(*(Life(f'j{number}', T + 1, gpus=0).admit(T + 1) for number in range(10)))
    play(clock, *running, runs=2)
    old.unschedule()
    if route in ('exact list', 'stamps'):
        api.expire_history(lists=route == 'stamps')
    play(clock, new, runs=6)
    assert len(old.story) == 14
    assert Counter(story(old, new)) == Counter((f'j{number}', kind) for number in range(10) for kind in LIFE[:3])
    assert total('workload.transitions', old, new) == 30
    assert gpu_seconds(old, new) == clock.now - T


@pytest.mark.parametrize('lists_expire', [False, True])
def test_when_history_has_expired_the_workloads_stamps_are_reported(api, leased, clock, lists_expire):
    api.add((ends := Life('ends', T - 100)).admit(T - 100))
    old = warm_up(clock, leased())
    old.kill()
    api.add(ends.finish(T + 10))
    live_briefly(api, 'a', T + 20, deleted=False)
    api.expire_history(lists=lists_expire)
    clock.tick(600)
    new = leased()
    play(clock, new, runs=3)
    assert sorted(new.story) == sorted([('ends', 'finished'), *(('a', kind) for kind in LIFE)])
    assert gpu_seconds(old, new) == (clock.now - T) + (15 + 10) + 3
    assert new.count('feed.gap.seconds') == (615 if lists_expire else 0)


def test_a_holder_that_was_cut_off_does_not_repeat_its_successor(api, leased, clock):
    old, new = leased(), leased()
    warm_up(clock, old, new)
    live_briefly(api, 'a', T + 1)
    play(clock, new, runs=4)
    play(clock, old, new, runs=2)
    new.kill()
    live_briefly(api, 'b', clock.now + 1)
    play(clock, old, runs=4)
    assert story(new, old) == [(name, kind) for name in 'ab' for kind in LIFE]
    assert gpu_seconds(old, new) == clock.now - T + 6


def test_a_holder_that_loses_the_lease_and_regains_it_at_once_repeats_nothing(api, leased, clock):
    old, new = leased(), leased()
    warm_up(clock, old, new)
    live_briefly(api, 'a', T + 1)
    play(clock, new, runs=4)
    new.unschedule()
    play(clock, old, runs=4)
    assert story(old, new) == [('a', kind) for kind in LIFE]
    assert gpu_seconds(old, new) == clock.now - T + 3


@pytest.mark.parametrize('is_stored', [False, True])
def test_nothing_is_sent_until_the_lease_has_recorded_it(api, leased, clock, is_stored):
    def fail(handler, path, query):
        if is_stored and handler.command == 'PUT':
            handler.reply = lambda *_: None
            type(handler).__base__.do_PUT(handler)
            return True
        return is_lease(path, query) and not handler.refuse(500)

    agent = warm_up(clock, leased())
    api.fault = fail
    live_briefly(api, 'a', T + 1)
    play(clock, agent, runs=4)
    assert agent.events == []
    assert agent.health()[0] == 'WARNING'
    assert ['on hold' in warning for warning in agent.last.warnings] == [True]
    api.fault = None
    play(clock, agent)
    assert story(agent) == [('a', kind) for kind in LIFE]
    assert gpu_seconds(agent) == 75 + 3


def test_shards_share_the_lease_and_each_resumes_its_own(api, leased, clock):
    def shard(namespace):
        return leased(workload_events_namespaces=[namespace], openmetrics_endpoint=None)

    api.add(Life('far', T - 100, namespace='other').admit(T - 100))
    team, other = shard('team'), shard('other')
    warm_up(clock, team, other)
    other.kill()
    successor = shard('other')
    play(clock, team, successor, runs=4)
    assert gpu_seconds(team) == gpu_seconds(other, successor) == 60


def test_a_missing_lease_is_never_created_and_is_used_once_it_exists(api, agents, clock):
    api.add(Life('long', T - 100).admit(T - 100))
    agent = warm_up(clock, agents(lease=LEASE))
    live_briefly(api, 'a', T + 1)
    play(clock, agent)
    assert stored(api) is None
    assert [LEASE in warning for warning in agent.last.warnings] == [True]
    api.add_lease()
    play(clock, agent, runs=2)
    assert stored(api)['spec']['holderIdentity']
    assert agent.last.warnings == []
    assert story(agent) == [('a', kind) for kind in LIFE]
    assert gpu_seconds(agent) == 45 + 3


@pytest.mark.parametrize('exists', [False, True])
def test_the_default_lease_is_in_our_namespace_and_may_be_missing(api, agents, clock, exists):
    if exists:
        api.add_lease()
    kubeconfig = api.kubeconfig()
    kubeconfig['contexts'][0]['context']['namespace'] = 'datadog'
    agent = warm_up(clock, agents(kube_config_dict=kubeconfig))
    assert agent.warnings == []
    assert bool(stored(api) and stored(api)['spec']['holderIdentity']) == exists
    api.requests.clear()
    warm_up(clock, agents(kube_config_dict=kubeconfig, lease=''))
    assert not any(is_lease(*request) for request in api.requests)


def test_the_position_in_a_lease_that_may_not_be_updated_is_not_replayed(api, leased, clock):
    old = warm_up(clock, leased())
    api.fault = lambda handler, *_: handler.command == 'PUT' and not handler.refuse(403)
    live_briefly(api, 'a', T + 1)
    play(clock, old, runs=4)
    old.kill()
    new = leased()
    play(clock, new, runs=3)
    live_briefly(api, 'b', clock.now + 1)
    play(clock, new, runs=6)
    assert story(old, new) == [(name, kind) for name in 'ab' for kind in LIFE]
    assert ['403' in warning for warning in new.last.warnings] == [True]


@pytest.mark.parametrize('successor', ['standing by', 'starting'])
def test_the_refusals_of_an_api_server_that_is_starting_are_not_believed(api, leased, clock, successor):
    old, new = leased(), leased()
    warm_up(clock, *([old, new] if successor == 'standing by' else [old]))
    api.fail_with(403)
    live_briefly(api, 'a', T + 1)
    play(clock, old, new, runs=2)
    api.fault = None
    play(clock, new, old, runs=4)
    assert story(old, new) == [('a', kind) for kind in LIFE]
    assert gpu_seconds(old, new) == clock.now - T + 3
    assert not any('is not used' in warning for warning in old.warnings + new.warnings)


def test_a_first_run_does_not_take_the_lease(api, leased):
    before = stored(api)
    leased().run().run()
    assert stored(api) == before


def test_a_position_that_is_too_old_is_a_gap(api, leased, clock):
    warm_up(clock, leased()).kill()
    live_briefly(api, 'a', T + 1)
    clock.tick(MAX_AGE_SECONDS)
    new = leased()
    play(clock, new, runs=3)
    assert new.events == []
    assert new.count('workload.held_time.gpu') == 30
    assert new.count('feed.gap.seconds') == MAX_AGE_SECONDS + 15


@pytest.mark.parametrize('annotation', ['', '[', '7', '{"commit": 1, "progress": {"": [["x", null], [], 3]}}'])
def test_a_lease_that_cannot_be_understood_is_taken_and_keeps_what_is_not_ours(api, leased, clock, annotation):
    lease = stored(api)
    lease['metadata']['annotations'] = {'kueue-check/all': annotation, 'example.com/owner': 'platform'}
    lease['spec'] = {'holderIdentity': 'gone', 'renewTime': stamp(T + 10**6), 'leaseDurationSeconds': 30}
    agent = warm_up(clock, leased())
    play(clock, agent, runs=2)
    assert gpu_seconds(agent) == 30
    assert stored(api)['metadata']['annotations']['example.com/owner'] == 'platform'


def test_cancelling_gives_the_lease_up_and_leaves_no_connection(api, leased, clock):
    agent = warm_up(clock, leased())
    lease = read_lease(agent.check.client, LeaseName(*LEASE.split('/')))
    assert lease.holder == stored(api)['spec']['holderIdentity']
    assert lease.renewed_at == T
    agent.check.cancel()
    eventually(lambda: not stored(api)['spec']['holderIdentity'])
    eventually(lambda: not api.connections)
