"""Small built clusters, each with one fault or none, and what Datadog would hold after the check has watched them."""

from collections import defaultdict
from functools import cache

import pytest

from ..builders import GPU, Life, cluster_queue, local_queue, page
from ..fake_api import FakeApi
from ..runner import Agent, Clock
from .emitted import CLUSTER, Emitted, Point, parsed

MINUTE, HOUR = 60, 3600
ORIGIN = {'kueue.x-k8s.io/multikueue-origin': 'manager'}
RACK = 'example.com/rack'


def _named(name, **spec):
    return {'metadata': {'name': name, 'uid': name}, 'spec': spec}


def _queues(api, strategy='BestEffortFIFO', parent=None):
    """Two ClusterQueues of 8 GPUs each, under the cohort `lab`. Jobs go to `research`."""
    queues = [cluster_queue(name, cohort='lab', strategy=strategy) for name in ('research', 'spare')]
    for queue in queues:
        queue['spec'] |= {'namespaceSelector': {}}
        queue['spec']['resourceGroups'][0]['coveredResources'] = [GPU]
    api.add(*queues, plural='clusterqueues')
    api.add(_named('lab', parentName='campus'), _named('campus', parentName=parent), plural='cohorts')
    api.add(_named('h100'), plural='resourceflavors')
    api.add(local_queue(), plural='localqueues')


def _running(api, name, now, gpus, **metadata):
    job = Life(name, now - HOUR, gpus, **metadata)
    job.admit(now - HOUR)
    api.add(job.ready(now - HOUR))
    return job


def full(api, now):
    """Every GPU is held, half of them borrowed, and a job waits its turn."""
    _queues(api)
    _running(api, 'big', now, 16)
    api.add(Life('next', now - MINUTE, 4).wait(now - MINUTE))


def blocked_by_head(api, now):
    """Four GPUs are idle. A job for two of them waits behind a larger one, under StrictFIFO."""
    _queues(api, 'StrictFIFO')
    _running(api, 'big', now, 12)
    api.add(Life('head', now - 2 * MINUTE, 8).wait(now - 2 * MINUTE), Life('small', now - MINUTE, 2).created)


def too_few_idle(api, now):
    """Four GPUs are idle, and the only waiting job needs eight."""
    _queues(api)
    _running(api, 'big', now, 12)
    api.add(Life('head', now - MINUTE, 8).wait(now - MINUTE))


def cohort_cycle(api, now):
    _queues(api, parent='lab')
    api.add(Life('next', now - MINUTE, 4).created)


def too_big_for_a_rack(api, now):
    """Two racks have 8 GPUs each, and a job needs 12 in one."""
    _queues(api)
    api.add(_named('h100', topologyName='racks', nodeLabels={'pool': 'h100'}), plural='resourceflavors')
    api.add(_named('racks', levels=[{'nodeLabel': RACK}]), plural='topologies')
    for rack in 'ab':
        node = _named(rack)
        node['metadata']['labels'] = {'pool': 'h100', RACK: rack}
        node['status'] = {'allocatable': {GPU: '8', 'pods': '110'}, 'conditions': [{'type': 'Ready', 'status': 'True'}]}
        api.add(node, plural='nodes')
    job = Life('wide', now - MINUTE, 4, pods=3)
    job.spec['podSets'][0]['topologyRequest'] = {'required': RACK}
    message = 'couldn\'t assign flavors to pod set main: topology "racks" allows to fit only 2 out of 3 pod(s)'
    api.add(job.wait(now - MINUTE, message))


def multikueue_manager(api, now):
    """One job runs on the worker `north`, and one waits for the workers."""
    _queues(api)
    for name, state in (('running', 'Ready'), ('offered', 'Pending')):
        job = Life(name, now - HOUR, 4)
        message = 'The workload was admitted on "north"' if state == 'Ready' else ''
        job.status['admissionChecks'] = [{'name': 'multikueue', 'state': state, 'message': message}]
        if state == 'Ready':
            job.status['clusterName'] = 'north'
        api.add(job.admit(now - HOUR) if state == 'Ready' else job.reserve(now - MINUTE))


def multikueue_worker(api, now):
    """The copies of the manager's two jobs, beside a job of the worker's own that holds the rest."""
    _queues(api)
    _running(api, 'running', now, 4, labels=ORIGIN)
    _running(api, 'local', now, 12)
    api.add(Life('offered', now - MINUTE, 4, labels=ORIGIN).wait(now - MINUTE))


def _watch(play, cluster):
    """`play(api, clock)` changes the cluster, and yields whenever the check is to run."""
    result = Emitted(defaultdict(list), [], [])
    with pytest.MonkeyPatch.context() as monkeypatch, FakeApi() as api:
        clock = Clock(monkeypatch)
        start, api.pages['0'] = clock.now, page()
        agent = Agent(api, tags=[f'kube_cluster_name:{cluster}'], collect_topology_metrics=True)
        try:
            for _ in play(api, clock):
                run, time = agent.run().last, clock.now - start
                for metric in run.metrics:
                    result.metrics[metric['name']].append(Point(time, metric['value'], parsed(metric['tags'])))
                result.events.extend(Point(time, 1, parsed([*event['tags'], 'source:kueue'])) for event in run.events)
        finally:
            agent.kill()
    return result._replace(metrics=dict(result.metrics))


@cache
def lasting(build, cluster=CLUSTER):
    """Returns two hours of a cluster that stays as it was built, by repeating the check's fourth run."""

    def play(api, clock):
        build(api, clock.now)
        for _ in range(4):
            clock.tick(MINUTE)
            yield

    watched = _watch(play, cluster)
    metrics = {
        name: [
            point._replace(time=time)
            for point in points
            if point.time == 4 * MINUTE
            for time in range(0, 2 * HOUR + 1, MINUTE)
        ]
        for name, points in watched.metrics.items()
    }
    return watched._replace(metrics=metrics)


@cache
def evictions(reason, minutes_apart, same_job):
    """Returns six evictions, either of one job or each of another."""

    def play(api, clock):
        _queues(api)
        yield
        for attempt in range(6):
            if not (attempt and same_job):
                job = Life(f'attempt-{attempt}', clock.now, 4)
            api.add(job.admit(clock.tick()))
            yield
            now = clock.tick(minutes_apart * MINUTE)
            api.add(job.preempt(now) if reason == 'Preempted' else job.evict(now, reason), job.release(now))
            yield
        clock.tick()
        yield

    return _watch(play, CLUSTER)


def gpu_activity(metric, percent, gpus, namespace='team'):
    """Returns two hours of one of Datadog's own GPU metrics, which has a series for each device."""
    tags = {'kube_cluster_name': CLUSTER, 'kube_namespace': namespace}
    times = range(0, 2 * HOUR + 1, MINUTE)
    return {metric: [Point(time, percent, tags | {'gpu': str(gpu)}) for gpu in range(gpus) for time in times]}


STEADY = (full, blocked_by_head, too_few_idle, cohort_cycle, too_big_for_a_rack, multikueue_manager, multikueue_worker)
