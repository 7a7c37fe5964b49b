"""Several Kueue replicas, and who of their instances reports."""

from collections import Counter

import pytest

from ..agent import START as T
from ..builders import Life, page


@pytest.fixture
def pair(api, agents, clock):
    api.pages['1'] = page(leader=False)
    return agents('0'), agents('1')


def test_only_the_leaders_instance_reports(api, pair, clock):
    leader, follower = (agent.run() for agent in pair)
    api.add(Life('a', T).admit(T))
    clock.tick()
    assert len(leader.run().events) == 3
    assert (follower.run().events, follower.cache, follower.health()[0]) == ([], {}, 'OK')
    assert not [m for m in follower.last.metrics if m['name'].startswith(('kueue.workload.', 'kueue.pending'))]


def failover(api, pair, clock, lease, job_every, dies=307):
    """A job holds 1 GPU throughout, and others come and go while there is a leader. Returns their names and times."""
    old, new = pair
    api.add(Life('long', T).admit(T))
    made = {}
    for second in range(dies + lease + 90):
        leaderless = dies <= second < dies + lease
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
    assert until - T - 35 <= held <= until - T
    counted = sum(agent.count('workload.transitions', kueue_transition='finished') for agent in pair)
    assert len(made) - 8 <= counted <= len(made)


@pytest.mark.parametrize('lease', [15, 137])
def test_failover_in_a_quiet_cluster_doubles_no_count(api, pair, clock, lease):
    made, until = failover(api, pair, clock, lease, job_every=160)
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
    assert (agent.health('kueue.openmetrics.health')[0], agent.health()[0]) == ('CRITICAL', 'OK')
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
    assert (second.story, first.run().story) == ([('a', 'created')], [('b', 'created')])
