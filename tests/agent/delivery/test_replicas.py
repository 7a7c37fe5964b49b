"""Several Kueue replicas, and who of their instances reports."""

from collections import Counter

import pytest

from ...builders import Life, page
from ...runner import START as T
from ...runner import eventually


@pytest.fixture
def pair(api, agents, clock):
    api.pages['1'] = page(leader=False)
    return agents('0'), agents('1')


def test_only_the_leaders_instance_reports(api, pair, clock):
    leader, follower = (agent.run() for agent in pair)
    api.add(Life('a', T).admit(T))
    clock.tick()
    assert len(leader.run().events) == 3
    assert follower.run().events == []
    assert follower.cache == {}
    assert follower.health()[0] == 'OK'
    assert not [m for m in follower.last.metrics if m['name'].startswith(('kueue.workload.', 'kueue.pending'))]


def failover(api, pair, clock, lease, job_every, dies=307, lull=0):
    """A job holds 1 GPU throughout, and others come and go while there is a leader. Returns their names and times."""
    old, new = pair
    api.add(Life('long', T).admit(T))
    made = {}
    for second in range(dies + lease + 90):
        leaderless = dies - lull <= second < dies + lease
        if second == dies:
            del api.pages['0']
            old.kill()
        if second == dies + lease:
            api.pages['1'] = page()
        if not leaderless and second and (second % job_every == 0 or second == dies + lease):
            api.add(Life(f'j{second}', clock.now).finish(clock.now))
            made[f'j{second}'] = second
        if second % 15 == 0 and second < dies:
            old.run()
        if second % 15 == 4:
            new.run()
        clock.tick(1)
    until = clock.now
    new.run()
    return made, until


@pytest.mark.parametrize('lease', [1, 15, 137])
def test_failover_loses_no_event_and_doubles_no_count(api, pair, clock, lease):
    made, until = failover(api, pair, clock, lease, job_every=3)
    told = Counter(name for agent in pair for name, kind in agent.story if kind == 'finished')
    assert set(told) == set(made)
    assert all(307 - 60 <= made[name] < 307 for name, times in told.items() if times > 1)
    held = sum(agent.count('workload.held_time.gpu') for agent in pair)
    assert until - T - lease - 30 <= held <= until - T
    counted = sum(agent.count('workload.transitions', kueue_transition='finished') for agent in pair)
    assert len(made) - 10 <= counted <= len(made)


@pytest.mark.parametrize('list_only', [False, True])
@pytest.mark.parametrize(('lease', 'job_every', 'lull'), [(137, 160, 0), (15, 3, 140)])
def test_failover_in_a_quiet_cluster_doubles_no_count(api, pair, clock, lease, job_every, lull, list_only):
    api.list_only = list_only
    made, until = failover(api, pair, clock, lease, job_every, lull=lull)
    assert {name for agent in pair for name, _ in agent.story} == set(made)
    assert sum(agent.count('workload.held_time.gpu') for agent in pair) <= until - T


def test_a_storm_that_the_old_leader_had_not_sent_is_not_lost(api, agents, clock):
    api.pages['1'] = page(leader=False)
    old, new = (agents(replica, max_events_per_run=2).run() for replica in '01')
    api.add(*(Life(f'j{number}', T).created for number in range(60)))
    for _ in range(20):
        clock.tick()
        old.run(), new.run()
    old.kill()
    api.pages['1'] = page()
    for _ in range(30):
        clock.tick()
        new.run()
    assert len(old.story) == 40
    assert len({*old.story, *new.story}) == 60


def test_the_role_is_remembered_for_five_minutes_and_then_events_are_held(api, agents, clock):
    agent = agents().run()
    del api.pages['0']
    api.add(Life('a', clock.tick(290)).created)
    assert agent.run().story == [('a', 'created')]
    assert agent.health('kueue.openmetrics.health')[0] == 'CRITICAL'
    assert agent.health()[0] == 'OK'
    api.add(Life('b', clock.tick(20)).created)
    assert agent.run().run().story == [('a', 'created')]
    assert ['on hold' in warning for warning in agent.warnings] == [True]
    api.pages['0'] = page()
    clock.tick(600)
    assert agent.run().story == [('a', 'created'), ('b', 'created')]


@pytest.mark.parametrize(
    ('options', 'reports'),
    [
        ({}, False),
        ({'report_workloads': 'always'}, True),
        ({'empty_default_hostname': True}, True),
        ({'empty_default_hostname': True, 'report_workloads': 'leader'}, False),
        ({'empty_default_hostname': True, 'tags': ['kube_endpoint_ip:127.0.0.1']}, False),
        ({'host': 'localhost'}, True),
    ],
)
def test_who_reports_from_a_followers_page(api, agents, clock, options, reports):
    api.pages['0'] = page(leader=False)
    endpoint = f'http://{options.get("host", "127.0.0.1")}:{api.server_port}/0/metrics'
    agent = agents(openmetrics_endpoint=endpoint, **options).run()
    api.add(Life('a', T).created)
    assert bool(agent.run().events) == reports


def test_a_cluster_check_that_moves_and_returns_repeats_nothing(api, agents, clock):
    first = agents(empty_default_hostname=True).run().run()
    first.check.cancel()
    second = agents(empty_default_hostname=True).run()
    api.add(Life('a', clock.tick(45)).created)
    second.run().check.cancel()
    first.start()
    first.run()
    api.add(Life('b', clock.tick()).created)
    assert second.story == [('a', 'created')]
    assert first.run().story == [('b', 'created')]


def lead_for_a_while(api, pair, clock):
    for number in range(40):
        api.add(Life(f'j{number}', clock.tick()).created)
        for agent in pair:
            agent.run()


def assert_little_repeats_and_nothing_doubles(pair, clock, repeats):
    told = [step for agent in pair for step in agent.story]
    assert len(set(told)) == 40
    assert len(told) - 40 <= repeats
    assert clock.now - T - 45 <= sum(agent.count('workload.held_time.gpu') for agent in pair) <= clock.now - T


def test_a_former_leaders_checkpoint_is_not_replayed_by_the_next_pod_on_its_node(api, pair, clock):
    api.add(Life('long', T).admit(T))
    first, second = (agent.run().run() for agent in pair)
    api.pages |= {'0': page(leader=False), '1': page()}
    lead_for_a_while(api, pair, clock)
    first.check.cancel(), second.check.cancel()
    api.pages['0'] = page()
    first.start()
    for _ in range(3):
        clock.tick()
        first.run()
    assert_little_repeats_and_nothing_doubles(pair, clock, repeats=0)


def test_a_feed_that_catches_up_after_the_takeover_does_not_repeat_the_past(api, pair, clock):
    api.list_only = True
    api.add(Life('long', T).admit(T))
    old, new = pair
    new.instance['kube_config_dict']['users'][0]['user']['token'] = 'new'
    old.run(), new.run()
    api.fault = lambda handler, *_: handler.headers['Authorization'] == 'Bearer new' and not handler.refuse(503)
    lead_for_a_while(api, pair, clock)
    old.kill()
    api.pages['1'] = page()
    clock.tick()
    new.run()
    api.fault = None
    eventually(lambda: clock.tick() and new.run().health()[0] == 'OK')
    assert_little_repeats_and_nothing_doubles(pair, clock, repeats=15)  # with no write to go by, the longest lease
