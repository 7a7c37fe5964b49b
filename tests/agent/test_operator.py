import threading

import pytest
from datadog_checks.kueue import catalog
from datadog_checks.kueue.sources.operator import opted_in

from ..builders import Life, local_queue, page
from ..red_hat import OPERATOR, kueue, namespace, run_twice

HEALTH = 'kueue.operator.health'


@pytest.fixture
def served(api, clock):
    """By path, a reply or an error code, over Red Hat's healthy build."""
    replies = {
        f'/apis/{OPERATOR}': {'versions': [{'groupVersion': f'{OPERATOR}/v1'}]},
        'kueues/cluster': kueue(2),
        'v1/namespaces': {'metadata': {}, 'items': [namespace('team', 'true'), namespace('stray', 'false')]},
    }

    def answer(handler, path, query):
        for ending, reply in replies.items():
            if path.endswith(ending):
                reply = reply() if callable(reply) else reply
                handler.refuse(reply) if isinstance(reply, int) else handler.reply(200, reply)
                return True

    api.fault = answer
    api.add(local_queue('team', 'default'), plural='localqueues')
    return replies


def sent(agent):
    return [m for m in agent.last.metrics if m['name'].startswith(('kueue.operator.', 'kueue.namespace.'))]


def test_silent_without_the_operator_until_it_is_installed(api, served, agents, clock):
    group, served[f'/apis/{OPERATOR}'] = served[f'/apis/{OPERATOR}'], 404
    agent = agents()
    for _ in range(4):
        clock.tick(60)
        run_twice(agent)
    assert (agent.health(HEALTH)[0], sent(agent), agent.warnings) == (None, [], [])
    assert [path for path, _ in api.requests if 'openshift' in path or path == '/api/v1/namespaces'] == [
        f'/apis/{OPERATOR}'
    ]
    served[f'/apis/{OPERATOR}'] = group
    clock.tick(150)
    assert run_twice(agent).health(HEALTH) == ('OK', '')


def test_two_instances_give_each_gauge_once_and_without_their_pods_tags(api, served, agents):
    api.pages['1'] = page(leader=False)
    tags = ['kube_namespace:openshift-kueue-operator', 'team:ml']
    leader, follower = (run_twice(run_twice(agents(replica, tags=tags))) for replica in '01')
    assert {(m['name'], m['value'], *sorted(m['tags'])) for m in sent(leader)} == {
        ('kueue.operator.ready_replicas', 2, 'team:ml'),
        ('kueue.namespace.unmanaged', 0, 'kube_namespace:team', 'team:ml'),
        ('kueue.namespace.default_queue', 1, 'kube_namespace:team', 'team:ml'),
    }
    assert {m['name'] for m in sent(leader)} <= set(catalog.submitted())
    assert (sent(follower), follower.health(HEALTH)[0]) == ([], 'OK')


def test_health_is_sent_while_metrics_are_down_and_no_role_is_known(api, served, agents):
    api.pages.clear()
    served['kueues/cluster'] = kueue(0)
    agent = run_twice(agents())
    assert agent.last.errors
    assert agent.health(HEALTH)[0] == 'CRITICAL'


def test_a_namespace_with_only_workloads_is_unmanaged_until_they_finish(api, served, agents, clock):
    job = Life('a', clock.now, namespace='stray')
    api.add(job.wait(clock.now))
    agent = run_twice(run_twice(agents()))
    assert agent.gauge('namespace.unmanaged', kube_namespace='stray') == 1
    assert agent.gauge('namespace.default_queue', kube_namespace='stray') is None
    api.add(job.finish(clock.tick()))
    assert agent.run().gauge('namespace.unmanaged', kube_namespace='stray') is None


@pytest.mark.parametrize(('path', 'status'), [('kueues/cluster', None), ('v1/namespaces', 'OK')])
def test_a_refusal_is_quiet_and_not_provoked_on_every_run(api, served, agents, clock, path, status):
    granted, served[path] = served[path], 403
    agent = agents()
    for _ in range(16):
        clock.tick()
        run_twice(agent)
    assert sum(asked.endswith(path) for asked, _ in api.requests) == 1
    assert (agent.health(HEALTH)[0], agent.gauge('namespace.unmanaged')) == (status, None)
    assert (agent.warnings, agent.last.errors) == ([], [])
    served[path] = granted
    clock.tick(120)
    assert run_twice(run_twice(agent)).gauge('namespace.unmanaged') == 0


@pytest.mark.parametrize(('reply', 'status'), [(500, 'UNKNOWN'), ({'no': 'metadata'}, 'UNKNOWN'), (404, 'WARNING')])
def test_an_old_status_is_not_repeated_once_the_resource_is_unreadable_or_gone(served, agents, clock, reply, status):
    agent = run_twice(agents())
    assert agent.health(HEALTH)[0] == 'OK'
    served['kueues/cluster'] = reply
    clock.tick(30)
    assert (run_twice(agent).health(HEALTH)[0], sent(agent)) == (status, [])


def test_a_run_does_not_wait_for_the_kueue_resource(served, agents):
    released = threading.Event()
    served['kueues/cluster'] = lambda: released.wait(20) and kueue(1)
    agent = agents().run().run()
    assert (agent.health(HEALTH)[0], agent.health()[0]) == (None, 'OK')
    released.set()
    assert run_twice(agent).health(HEALTH)[0] == 'WARNING'


def test_many_namespaces_are_asked_for_in_urls_of_a_safe_length(api, served, agents):
    names = [f'{number:063}' for number in range(250)]
    opted_in(agents().run().check.client, names)
    selectors = [query['labelSelector'] for path, query in api.requests if '000' in query.get('labelSelector', '')]
    assert [name for selector in selectors for name in selector.partition('(')[2][:-1].split(',')] == names
    assert max(map(len, selectors)) < 7000
