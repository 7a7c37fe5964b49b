"""The rebalancer on simulated clusters: its CPU time, and its evictions against lowest-priority-first."""

import gc
import random
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

from datadog_checks.kueue.kube.client import PAGE_SIZE, Json
from datadog_checks.kueue.model.load import Load, capacity_of
from datadog_checks.kueue.rebalance.planner.impact import ImpactAssessor
from datadog_checks.kueue.rebalance.planner.placement import PodLocations
from datadog_checks.kueue.rebalance.planner.plan import plan
from datadog_checks.kueue.rebalance.planner.policy import Policy
from datadog_checks.kueue.rebalance.planner.protection import protection
from datadog_checks.kueue.rebalance.planner.snapshot import Snapshot
from datadog_checks.kueue.rebalance.read import garbage_collection_paused
from datadog_checks.kueue.sources.detailed_pods import decode_detailed_pod
from datadog_checks.kueue.sources.disruption import decode_budget
from datadog_checks.kueue.sources.nodes import decode_node

CORES, GIB, PODS_PER_NODE, REPLICAS = 64, 256, 30, 20
UNLIMITED = Policy(max_per_node=10**6, max_per_run=10**6, max_per_owner=10**6)
READY = [{'type': 'Ready', 'status': 'True'}]
HOSTNAME, ZONE = 'kubernetes.io/hostname', 'topology.kubernetes.io/zone'


class Shape(NamedTuple):
    """What a simulated cluster is like."""

    nodes: int = 200
    priorities: tuple[int, ...] = (0,) * 6 + (100,) * 3 + (1000,)  # drawn from evenly
    spread: float = 1.0  # sigma of the log-normal use of pods
    cool: tuple[float, float] = (25, 65)  # the load of the nine nodes in ten that are not hot


def _raw_node(index: int) -> Json:
    name, size = f'node-{index}', {'cpu': str(CORES), 'memory': f'{GIB}Gi', 'pods': '110'}
    labels = {HOSTNAME: name, ZONE: f'zone-{index % 3}', 'pool': f'pool-{index % 4}'}
    return {
        'metadata': {'name': name, 'uid': name, 'labels': labels},
        'status': {'capacity': size, 'conditions': READY},
    }


def _template(rng: random.Random, app: int, shape: Shape) -> Json:
    """Three in ten have a selector, anti-affinity or a spread constraint; two in ten are protected."""
    requests = {'cpu': f'{rng.randrange(1, 21) * 100}m', 'memory': f'{rng.randrange(1, 17) * 512}Mi'}
    peers = {'labelSelector': {'matchLabels': {'app': f'app-{app}'}}}
    apart = {'requiredDuringSchedulingIgnoredDuringExecution': [peers | {'topologyKey': HOSTNAME}]}
    extras = (
        {'nodeSelector': {'pool': f'pool-{app % 4}'}},
        {'affinity': {'podAntiAffinity': apart}},
        {'topologySpreadConstraints': [peers | {'topologyKey': ZONE, 'maxSkew': 2}]},
        {'volumes': [{'name': 'scratch', 'emptyDir': {}}]},
        {'volumes': [{'name': 'data', 'persistentVolumeClaim': {'claimName': 'data'}}]},
        *[{}] * 5,
    )
    return {
        'priority': rng.choice(shape.priorities),
        'containers': [{'name': 'main', 'resources': {'requests': requests}, 'ports': [{'containerPort': 80}]}],
        'tolerations': [{'key': 'node.kubernetes.io/not-ready', 'operator': 'Exists', 'effect': 'NoExecute'}],
        **rng.choice(extras),
    }


def simulate(seed: int, shape: Shape) -> tuple[Snapshot, float]:
    """A cluster, and the CPU seconds that it took to turn its API objects into records."""
    rng = random.Random(seed)
    templates = [_template(rng, app, shape) for app in range(shape.nodes * PODS_PER_NODE // REPLICAS)]
    node_loads, pod_loads = {}, {}

    def raw_pods() -> Iterator[Json]:
        for index in range(shape.nodes):
            node, load = f'node-{index}', [rng.uniform(*shape.cool), rng.uniform(*shape.cool)]
            if index % 10 == 0:
                for resource in rng.choice(((0,), (0,), (1,), (0, 1))):
                    load[resource] = rng.uniform(80, 98)
            node_loads[node] = Load(*load)
            sizes = [rng.lognormvariate(0, shape.spread) for _ in range(PODS_PER_NODE)]
            memories = [size * rng.lognormvariate(0, 0.5) for size in sizes]
            # Five percent of each node is the system's.
            per_size = (load[0] - 5) / 100 * CORES / sum(sizes), (load[1] - 5) / 100 * (GIB << 30) / sum(memories)
            for slot, (size, memory) in enumerate(zip(sizes, memories, strict=True)):
                app = rng.randrange(len(templates))
                namespace, name = f'team-{app % 50}', f'app-{app}-{index}-{slot}'
                pod_loads[namespace, name] = Load(size * per_size[0], memory * per_size[1])
                metadata = {
                    'namespace': namespace,
                    'name': name,
                    'uid': name,
                    'creationTimestamp': '2026-01-01T00:00:00Z',
                    'labels': {'app': f'app-{app}', 'pod-template-hash': f'{app:x}', 'tier': f'tier-{app % 3}'},
                    'ownerReferences': [
                        {'kind': 'ReplicaSet', 'name': f'app-{app}', 'uid': str(app), 'controller': True}
                    ],
                }
                yield {
                    'metadata': metadata,
                    'spec': templates[app] | {'nodeName': node},
                    'status': {'conditions': READY},
                }

    seconds = 0.0

    def records(record, raws):
        nonlocal seconds
        made = []
        while page := list(islice(raws, PAGE_SIZE)):
            start = time.process_time()
            made += map(record, page)
            seconds += time.process_time() - start
        return made

    raw_budgets = (
        {
            'metadata': {'namespace': f'team-{app % 50}', 'name': f'app-{app}'},
            'spec': {'selector': {'matchLabels': {'app': f'app-{app}'}}},
            'status': {'disruptionsAllowed': 1},
        }
        for app in range(0, len(templates), 5)
    )
    nodes = {node.name: node for node in records(decode_node, map(_raw_node, range(shape.nodes)))}
    with garbage_collection_paused():
        pods = records(decode_detailed_pod, raw_pods())
    budgets = records(decode_budget, raw_budgets)
    start = time.process_time()
    gc.collect()  # The collection that the pause put off belongs to the time for the records.
    seconds += time.process_time() - start
    return Snapshot(1.8e9, nodes, node_loads, pods, pod_loads, budgets, may_taint=True), seconds


def lowest_priority_first(snapshot: Snapshot, policy: Policy) -> tuple[int, list[Load]]:
    """Evictions, and the hot nodes' loads after them. It has the planner's protections and its test for room."""
    placement, assessor = PodLocations(snapshot, policy), ImpactAssessor(snapshot)
    allowed = {budget.name: budget.allowed for budget in snapshot.budgets}
    evictions, after = 0, []
    for name, load in sorted(snapshot.node_loads.items(), key=lambda item: -max(item[1])):
        if not policy.is_hot(load):
            break
        hot, last = [i for i in (0, 1) if load[i] >= policy.threshold[i]], evictions + policy.max_per_node
        for pod in sorted(placement.pods_by_node[name], key=lambda pod: pod.priority):
            if evictions == last or all(load[i] <= policy.target[i] for i in hot):
                break
            usage, app = snapshot.pod_loads[pod.namespace, pod.name], pod.labels['app']
            if protection(pod, assessor.assess(pod), policy, snapshot.now) or allowed.get(app) == 0:
                continue
            if not isinstance(options := placement.options(pod, usage), str):
                placement.book(pod, usage, options[0])
                relief = usage.percent_of(capacity_of(snapshot.nodes[name]))
                load = Load(load.cpu - relief.cpu, load.memory - relief.memory)
                evictions += 1
                if app in allowed:
                    allowed[app] -= 1
        after.append(load)
    return evictions, after


def compare(shape: Shape, policy: Policy, seeds: int) -> tuple[int, int, int, int, int]:
    """Hot nodes; the planner's evictions and nodes left hot; the same for lowest-priority-first."""
    rows = []
    for seed in range(seeds):
        snapshot, _ = simulate(seed, shape)
        ours, (plain, after) = plan(snapshot, policy), lowest_priority_first(snapshot, policy)
        evictions, left = sum(len(node.evictions) for node in ours), sum(policy.is_hot(node.after) for node in ours)
        rows.append((len(ours), evictions, left, plain, sum(map(policy.is_hot, after))))
    return tuple(map(sum, zip(*rows, strict=True)))


def main() -> None:
    print('Planning for 5,000 nodes (500 hot) and 150,000 pods, in CPU seconds')
    print(f'{"cluster":<16}{"limits":<9}{"taints":<7}{"records":>8}{"plan":>7}{"total":>7}{"evictions":>11}')
    for name, shape in (('roomy', Shape(5000)), ('nearly full', Shape(5000, cool=(76, 80)))):
        snapshot, reading = simulate(0, shape)
        for (limits, policy), taints in product((('default', Policy()), ('none', UNLIMITED)), ('yes', 'no')):
            start = time.process_time()
            evictions = sum(len(node.evictions) for node in plan(snapshot, replace(policy, taint=taints == 'yes')))
            planning = time.process_time() - start
            seconds = f'{reading:>8.1f}{planning:>7.1f}{reading + planning:>7.1f}'
            print(f'{name:<16}{limits:<9}{taints:<7}{seconds}{evictions:>11}')

    print('\nEvictions (and nodes left hot) on 10 seeded clusters of 200 nodes')
    print(f'{"cluster":<22}{"hot nodes":>10}{"planner":>13}{"lowest first":>14}{"ratio":>7}')
    shapes = {
        'three priorities': Shape(),
        'one priority': Shape(priorities=(0,)),
        'ten priorities': Shape(priorities=tuple(range(10))),
        'pods of like size': Shape(spread=0.3),
        'a few huge pods': Shape(spread=1.5),
        'nearly full': Shape(cool=(76, 80)),
    }
    cases = {name: (shape, UNLIMITED) for name, shape in shapes.items()}
    cases['at most 5 a node'] = Shape(), Policy(max_per_run=UNLIMITED.max_per_run)
    for name, (shape, policy) in cases.items():
        hot, ours, ours_left, plain, plain_left = compare(shape, policy, seeds=10)
        print(f'{name:<22}{hot:>10}{f"{ours} ({ours_left})":>13}{f"{plain} ({plain_left})":>14}{ours / plain:>7.2f}')


if __name__ == '__main__':
    main()
