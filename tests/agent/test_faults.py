"""One test for each way in which the API can fail."""

import base64
import hashlib
import threading

import pytest
from datadog_checks.kueue.kube import client, reflector

from ..builders import Life
from ..runner import START as T
from ..runner import eventually, warm_up

pytestmark = pytest.mark.usefixtures('clock')


def is_watch(path, query):
    return 'watch' in query


def of_workloads(path, query):
    return path.endswith('/workloads')


def until(agent, clock, condition):
    """Runs, an interval apart."""
    eventually(lambda: clock.tick() and condition(agent.run()))


def mode(agent):
    return next(m for m in ('starting', 'watch', 'list', 'down') if agent.gauge('feed.mode', kueue_feed_mode=m))


def test_list_only_is_no_error_and_starts_watching_once_allowed(api, agents, clock):
    api.list_only = True
    agent = agents().run()
    for number in range(6):
        api.add(Life(f'j{number}', clock.tick()).created)
        assert agent.run().story[-1] == (f'j{number}', 'created')
    assert agent.health()[0] == 'OK'
    assert mode(agent) == 'list'
    assert len(agent.story) == 6
    not_watched, no_queues = agent.last.warnings
    assert 'not watched' in not_watched
    assert 'ClusterQueues cannot be read' in no_queues
    assert api.count(watch=True) == 1
    assert api.count('clusterqueues') == 1
    assert api.count() == 7
    api.list_only = False
    until(agent, clock, lambda a: mode(a) == 'watch')
    lists = api.count()
    clock.tick()
    assert (agent.run() and api.count()) == lists


def test_list_only_finds_evictions_between_two_lists(api, agents, clock):
    api.list_only = True
    job, preemptor = Life('a', T - 100, gpus=2), Life('urgent', T - 100)
    job.admit(T - 100), job.evict(T - 90), job.release(T - 90)
    api.add(job.admit(T - 80), preemptor.admit(T - 80))
    agent = agents().run()
    job.evict(T + 2), job.release(T + 2), job.admit(T + 4), job.preempt(T + 6, by=preemptor.uid), job.release(T + 6)
    api.add(job.admit(T + 9))
    clock.tick()
    assert [kind for _, kind in agent.run().story] == ['evicted', 'evicted', 'quota_reserved', 'admitted']
    assert 'PodsReadyTimeout' in agent.events[0]['msg_text']
    assert 'details are unknown' in agent.events[0]['msg_text']
    assert 'Preempted by team/job-urgent' in agent.events[1]['msg_text']
    assert agent.count('workload.interrupted_time.gpu') == 2 * (82 + 2)


def test_410_on_a_watch(api, agents, clock):
    api.add((job := Life('a', T)).wait(T))
    agent = agents().run()
    api.fail_with(503)
    api.hang_up()
    api.add(job.admit(T), job.ready(T))
    api.expire_history()
    api.fault = None
    until(agent, clock, lambda a: a.count('feed.relists') and mode(a) == 'watch')
    assert [kind for _, kind in agent.story] == ['quota_reserved', 'admitted', 'running']


def test_410_in_the_middle_of_a_paged_list(api, agents, monkeypatch):
    monkeypatch.setattr(client, 'PAGE_SIZE', 2)
    api.add(*(Life(f'j{number}', T).wait(T) for number in range(7)))
    once = iter([True])
    api.fail_with(410, lambda path, query: query.get('continue', '').endswith('-4') and next(once, False))
    agent = agents().run().run()
    assert agent.gauge('workload.waiting') == 7
    assert agent.events == []
    assert agent.warnings == []


def test_429_waits_as_long_as_it_is_told(api, agents, clock):
    api.fail_with(429, of_workloads, {'Retry-After': '100'})
    agent = agents().run()
    for _ in range(6):
        clock.tick()
        agent.run()
    assert api.count() == 1
    assert agent.health()[0] == 'CRITICAL'
    api.fault = None
    clock.tick()
    assert agent.run().health()[0] == 'OK'


def test_5xx_backs_off_warns_once_and_leaves_the_metrics_alone(api, agents, clock):
    api.fail_with(500, of_workloads)
    agent = agents()
    for _ in range(40):
        clock.tick(3)
        assert agent.run().gauge('pending_workloads') == 4
    assert 5 <= api.count() <= 10
    assert agent.health()[0] == 'CRITICAL'
    assert agent.last.errors == []
    assert mode(agent) == 'down'
    assert ['500' in warning and "API server's health" in warning for warning in agent.warnings] == [True]


def test_an_outage_loses_no_event_and_no_time(api, agents, clock):
    api.add((job := Life('a', T)).admit(T))
    agent = agents().run()
    api.fail_with(503)
    api.hang_up()
    until(agent, clock, lambda a: mode(a) == 'down')
    assert agent.gauge('workload.held_resources.gpu') is None
    assert agent.gauge('feed.lag.seconds') == clock.now - T
    api.add(job.finish(T + 10))
    api.fault = None
    until(agent, clock, lambda a: a.story)
    assert agent.story == [('a', 'finished')]
    assert agent.count('workload.held_time.gpu') == 10
    assert agent.count('feed.relists') == 0


@pytest.mark.parametrize('body', [b'{"metadata": {"resourceVersion": "9"}, "items": [', b'{}', b'<html>Log in</html>'])
def test_a_truncated_or_false_list_is_not_a_mass_deletion(api, agents, clock, body):
    api.list_only = True
    api.add(*(Life(f'j{number}', T).wait(T) for number in range(3)))
    agent = agents().run()
    api.fault = lambda handler, path, query: of_workloads(path, query) and not handler.reply(200, body)
    assert agent.run().health()[0] == 'CRITICAL'
    api.fault = None
    until(agent, clock, lambda a: a.health()[0] == 'OK')
    assert agent.story == []
    assert agent.gauge('workload.waiting') == 3


def test_a_stream_cut_in_the_middle_of_an_event(api, agents, clock):
    def cut(handler, path, query):
        if is_watch(path, query):
            api.fault = None
            handler.start_stream()
            handler.wfile.write(b'ff\r\n{"type":"ADDED","obj')
            return True

    api.fault = cut
    agent = agents().run(settle=False)
    api.add(Life('a', T).created)
    clock.tick()
    until(agent, clock, lambda a: a.story)
    assert agent.story == [('a', 'created')]
    assert agent.warnings == []
    assert api.count() == 1


def test_a_stalled_stream_is_given_up(api, agents, clock, monkeypatch):
    monkeypatch.setattr(reflector, 'WATCH_SECONDS', (0, 0))
    monkeypatch.setattr(client, 'CONNECT_TIMEOUT', 0.3)

    def stall(handler, path, query):
        if is_watch(path, query):
            api.fault = None
            handler.start_stream()
            return handler.hang()

    api.fault = stall
    agent = agents().run(settle=False)
    api.add(Life('a', T).created)
    eventually(lambda: clock.tick(1) and agent.run(settle=False).story)
    assert agent.story == [('a', 'created')]
    assert api.count() == 1


def test_a_proxy_that_breaks_every_watch_means_listing(api, agents, clock):
    api.fail_with(502, is_watch)
    agent = agents().run()
    api.add(Life('a', T).created)
    until(agent, clock, lambda a: mode(a) == 'list')
    assert agent.story == [('a', 'created')]
    assert agent.health()[0] == 'OK'


def test_a_hung_server_does_not_hold_the_run_and_times_out(api, agents):
    api.fault = lambda handler, *_: handler.hang()
    agent = agents(min_collection_interval=0.2, timeout=1).run(settle=False)
    assert (agent.gauge('pending_workloads'), agent.health()[0]) == (4, None)  # back before the call had failed
    eventually(lambda: agent.run(settle=False).health()[0] == 'CRITICAL')
    assert 'in time' in agent.health()[1]


@pytest.mark.parametrize('state', ['watching', 'listing', 'hung', 'backing off'])
def test_cancel_leaves_no_thread_or_socket(api, agents, state):
    api.list_only = state == 'listing'
    if state == 'hung':
        api.fault = lambda handler, *_: handler.hang()
    if state == 'backing off':
        api.fail_with(429, headers={'Retry-After': '200'})
    before = set(threading.enumerate())
    agent = agents(min_collection_interval=1, timeout=600).run(settle=False)
    eventually(lambda: api.requests)
    agent.check.cancel()
    eventually(lambda: not api.connections and set(threading.enumerate()) <= before, seconds=5)


def test_a_rotated_token_is_read_again_and_never_shown(api, agents, clock, tmp_path, caplog):
    caplog.set_level('DEBUG')
    api.list_only, token, accepted = True, tmp_path / 'token', ['first-secret']
    token.write_text('first-secret\n')
    kubeconfig = api.kubeconfig()
    kubeconfig['users'][0]['user'] = {'tokenFile': str(token)}
    api.fault = lambda h, *_: (
        h.headers['Authorization'] != f'Bearer {accepted[0]}' and not h.refuse(401, 'Unauthorized')
    )
    agent = agents(kube_config_dict=kubeconfig).run()
    accepted[0] = 'second-secret'
    token.write_text('second-secret')
    assert agent.run().health()[0] == 'OK'
    accepted[0] = 'third-secret'
    assert 'expired' in agent.run().health()[1]
    assert '-secret' not in repr(agent.runs) + caplog.text


def test_crd_absent_then_installed_then_upgraded(api, agents, clock):
    api.versions = []
    agent = agents().run()
    assert 'Install Kueue' in agent.health()[1]
    api.versions = ['v1beta1']
    until(agent, clock, lambda a: mode(a) == 'watch')
    api.versions = ['v1beta2']
    api.hang_up()
    api.add(Life('a', clock.now).created)
    until(agent, clock, lambda a: a.story)
    assert agent.story == [('a', 'created')]
    assert agent.health()[0] == 'OK'


@pytest.mark.parametrize('stored', ['v1beta1', 'v1beta2'])
def test_the_stored_version_is_read_since_the_other_needs_kueues_webhook(api, agents, stored):
    digest = hashlib.sha256(f'kueue.x-k8s.io/{stored}/Workload'.encode()).digest()
    resources = [{'name': 'workloads', 'storageVersionHash': base64.b64encode(digest[:8]).decode()}]

    def convert(handler, path, query):
        if path.count('/') == 3:
            return not handler.reply(200, {'resources': resources})
        return path.count('/') > 3 and stored not in path and not handler.refuse(500, 'conversion webhook failed')

    api.versions, api.fault = ['v1beta2', 'v1beta1'], convert
    assert agents().run().health()[0] == 'OK'


def test_one_forbidden_namespace_among_several(api, agents):
    api.fail_with(403, lambda path, query: '/namespaces/closed/' in path)
    agent = agents(workload_events_namespaces=['team', 'closed', 'team']).run()
    api.add(Life('a', T).created, Life('elsewhere', T, namespace='other').created)
    assert agent.run().story == [('a', 'created')]
    status, message = agent.health()
    assert status == 'WARNING'
    assert all(part in message for part in ('1 of 2', 'namespaces/closed', '403', 'assets/deploy'))


@pytest.mark.parametrize('list_only', [False, True])
@pytest.mark.parametrize(
    'damage',
    [
        {'spec': None},
        {'status': {'conditions': [7]}},
        {'status': {'conditions': [{'type': 'Admitted', 'status': 'True', 'lastTransitionTime': 'soon'}]}},
        {'status': {'resourceRequests': [{'resources': {'cpu': 'many'}}]}},
        {'spec': {'queueName': ['a'], 'podSets': []}},
    ],
)
def test_a_malformed_workload_among_good_ones(api, agents, damage, list_only):
    api.list_only = list_only
    api.add((bad := Life('bad', T)).wait(T), (old := Life('old', T)).created | damage)
    agent = agents().run()
    api.add(bad.raw | damage, Life('good', T).created)
    assert agent.run().story == [('good', 'created')]
    assert agent.count('feed.malformed') == 2
    assert agent.health()[0] == 'OK'
    assert any('job-old and 1 more could not' in warning for warning in agent.run().last.warnings)
    api.add(bad.admit(T), old.admit(T))
    assert agent.run().story[1:] == [('bad', 'quota_reserved'), ('bad', 'admitted')]
    assert agent.gauge('workload.held_resources.gpu') == 2
    assert not any('could not be understood' in warning for warning in agent.last.warnings)


def test_an_absurd_quantity_does_not_break_the_checkpoint(api, agents, clock):
    api.add(Life('a', T, gpus='1e99', pods=1000).wait(T))
    agent = warm_up(clock, agents())
    assert agent.last.errors == []
    assert agent.gauge('workload.waiting') == 1
    assert agent.cache


@pytest.mark.parametrize('skew', [-3600, 3600])
def test_a_clock_that_differs_from_the_clusters(api, agents, clock, skew):
    api.skew = skew
    api.add(Life('waits', T + skew - 100).wait(T + skew - 100))
    agent, job = agents().run(), Life('a', T + skew + 5)
    api.add(job.admit(T + skew + 5))
    clock.tick()
    assert agent.run().gauge('workload.oldest_wait.seconds') == pytest.approx(115, abs=1)
    assert agent.count('workload.held_time.gpu') == pytest.approx(10, abs=1)


def test_too_many_workloads_are_refused_after_one_page(api, agents, monkeypatch):
    monkeypatch.setattr(client, 'PAGE_SIZE', 2)
    monkeypatch.setattr('datadog_checks.kueue.kube.listing.MAX_OBJECTS', 5)
    api.add(*(Life(f'j{number}', T).created for number in range(6)))
    assert 'more than 5 objects' in agents().run().health()[1]
    assert api.count() == 1


@pytest.mark.parametrize(
    ('kubeconfig', 'cause'), [({}, 'service account'), ({'users': 'token-secret'}, 'kube_config_dict')]
)
def test_no_credentials(agents, kubeconfig, cause):
    agent = agents(kube_config_dict=kubeconfig).run()
    status, message = agent.health()
    assert status == 'CRITICAL'
    assert cause in message
    assert 'token-secret' not in message
    assert agent.gauge('pending_workloads') == 4


def test_410_on_every_watch_is_no_hot_loop(api, agents, clock):
    api.fail_with(410, is_watch)
    agent = agents().run(settle=False)
    until(agent, clock, lambda a: mode(a) == 'list')
    assert api.count(watch=True) == 3
    assert agent.health()[0] == 'OK'


def test_cancel_while_the_first_run_initializes(api, agents):
    agent = agents()
    agent.check.check_initializations.appendleft(agent.check.cancel)
    assert agent.run().last.metrics == []
    assert api.requests == []
