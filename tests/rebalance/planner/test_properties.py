"""Seeded random clusters, judged from their manifests alone."""

import random
from collections import Counter
from itertools import combinations

from benchmarks.rebalance import UNLIMITED, Shape, compare

from ..objects import GIB, HOSTNAME, REQUIRED, Planned, budget, job, node, pod, workload

PROTECTED = (
    {'priority': 2_000_001_000},
    {'metadata': {'ownerReferences': []}},
    {'owner': ('DaemonSet', 'agent')},
    {'metadata': {'annotations': {'kubernetes.io/config.mirror': 'hash'}}},
    {'metadata': {'namespace': 'kube-system'}},
    {'volumes': [{'name': 'v', 'emptyDir': {}}]},
    {'volumes': [{'name': 'v', 'persistentVolumeClaim': {'claimName': 'data'}}]},
    {'owner': ('Job', 'last-try')},
    {'owner': ('Job', 'gang')},
    {'owner': ('Job', 'pinned')},
)
LONER = {'labelSelector': {'matchLabels': {'app': 'loner'}}, 'topologyKey': HOSTNAME}
ORDINARY = (
    {},
    {'labels': {'app': 'web'}},
    {'owner': ('Job', 'two-retries')},
    {'nodeSelector': {'pool': 'a'}},
    {'tolerations': [{'operator': 'Exists'}]},
    {'labels': {'app': 'loner'}, 'affinity': {'podAntiAffinity': {REQUIRED: [LONER]}}},
)
BATCH = (
    *(job('last-try', backoffLimit=0), job('gang'), job('pinned'), job('two-retries', backoffLimit=2)),
    *(workload('gang', 'gang', pods=2), workload('pinned', 'pinned', levels=[HOSTNAME])),
    budget('web', {'app': 'web'}, allowed=2),
)


def random_cluster(rng):
    nodes, pods = {}, {}
    for name in map('node-{}'.format, range(rng.randint(2, 8))):
        nodes[name] = node(
            name,
            *(rng.choice((rng.randint(20, 79), rng.randint(50, 100))) for _ in range(2)),
            labels={'pool': rng.choice('ab')},
            allocatable={'cpu': str(rng.randint(20, 100))},
            taints=[{'key': 'gpu', 'effect': 'NoSchedule'}] * (rng.random() < 0.2),
            unschedulable=rng.random() < 0.1,
        )
        for _ in range(rng.randint(0, 14)):
            kind, group = rng.choice((('protected', PROTECTED), ('ordinary', ORDINARY), ('ordinary', ORDINARY)))
            traits = {'priority': rng.randrange(3), 'requests': {'cpu': rng.randint(0, 8)}} | rng.choice(group)
            label = f'{kind}-{len(pods)}'
            pods[label] = pod(label, rng.randint(0, 15), rng.randint(0, 15), on=name, **traits)
    return nodes, pods


def percent(pods):
    return sum(p.load.cpu for p in pods), sum(p.load.memory for p in pods) / GIB


def assert_can_take(host, arrivals, residents):
    assert all(used + added < 80 for used, added in zip(host.load, percent(arrivals), strict=True))
    assert not host['spec']['unschedulable']
    requests = [p['spec']['containers'][0]['resources']['requests']['cpu'] for p in (*arrivals, *residents)]
    assert not any(requests[: len(arrivals)]) or sum(requests) <= int(host['status']['allocatable']['cpu'])
    for arrival in arrivals:
        assert arrival['spec'].get('nodeSelector', {}).items() <= host['metadata']['labels'].items()
        assert 'tolerations' in arrival['spec'] or not host['spec']['taints']
        assert 'affinity' not in arrival['spec'] or sum('affinity' in p['spec'] for p in (*arrivals, *residents)) == 1


def test_no_protected_pod_is_chosen_and_no_node_is_pushed_to_its_threshold():
    total = 0
    for seed in range(400):
        rng = random.Random(seed)
        nodes, pods = random_cluster(rng)
        per_node, per_run = rng.randint(1, 6), rng.randint(1, 12)
        planned = Planned(
            *nodes.values(), *pods.values(), *BATCH, max_per_node=per_node, max_per_run=per_run, max_per_owner=3
        )
        victims = [pods[name] for name in planned.moves]
        total += len(victims)

        assert all(name.startswith('ordinary') for name in planned.moves), seed
        assert len(victims) <= per_run
        assert sum(v['metadata']['labels'] == {'app': 'web'} for v in victims) <= 2
        assert sum(v['metadata']['ownerReferences'][0]['kind'] == 'Job' for v in victims) <= 2
        for name, host in nodes.items():
            residents = [p for p in pods.values() if p['spec']['nodeName'] == name]
            if arrivals := [pods[victim] for victim, destination in planned.moves.items() if destination == name]:
                assert_can_take(host, arrivals, residents)
            hot = [i for i in (0, 1) if host.load[i] >= 80]
            leaving = [p for p in residents if p in victims]
            assert len(leaving) <= per_node
            assert len(leaving) + sum(p['metadata']['name'] in planned.stays for p in residents) == (
                len(residents) if hot else 0
            )
            for rest in combinations(leaving, len(leaving) - 1) if leaving else ():
                assert any(host.load[i] - percent(rest)[i] > 70 for i in hot), f'seed {seed} evicts too much'
    assert total > 500


def test_the_choice_is_the_least_disruptive_of_all_that_reach_the_target():
    def disruption(victims):
        counts = Counter(victim['spec']['priority'] for victim in victims)
        return counts[2], counts[1], counts[0]

    compared = 0
    for seed in range(200):
        rng = random.Random(seed)
        load = rng.randint(80, 99), rng.choice((10, rng.randint(80, 99)))
        pods = {f'p{i}': pod(f'p{i}', rng.randint(0, 14), rng.randint(0, 14), priority=i % 3) for i in range(9)}
        enough = [
            victims
            for count in range(1, 10)
            for victims in combinations(pods.values(), count)
            if all(used - freed <= 70 for used, freed in zip(load, percent(victims), strict=True))
        ]
        planned = Planned(node('hot', *load), node('a', 0, 0), node('b', 0, 0), *pods.values(), max_per_node=9)
        if enough:
            compared += 1
            assert disruption(pods[name] for name in planned.moves) == min(map(disruption, enough)), seed
    assert compared > 150


def test_it_needs_half_the_evictions_of_lowest_priority_first():
    hot, evictions, left_hot, plain_evictions, plain_left_hot = compare(Shape(), UNLIMITED, seeds=3)
    assert hot <= evictions <= plain_evictions / 2
    assert left_hot <= plain_left_hot
