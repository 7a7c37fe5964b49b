"""Random lives of Workloads, with gaps, late delivery, wrong clocks and restarts, against what really happened."""

import random
from collections import Counter

import pytest

from ..builders import stamp
from .follower import Follower
from .world import START, World


def follow(seed, gaps=False, relatives=False, skew=False):
    rng = random.Random(seed)
    world, follower = World(rng, relatives), Follower(START)
    for _ in range(25):
        writes = [(*write, world.now) for _ in range(rng.randrange(12)) for write in world.step()]
        if gaps and rng.random() < 0.5:
            follower.relist(world.now, *world.objects())
        else:
            for raw, deleted, at in writes:
                follower.watch(at, ahead(raw) if skew and rng.random() < 0.3 else raw, deleted=deleted)
        follower.run(world.now)
        assert follower.gauge('workload.held_resources') == world.held()
        assert not follower.reports.audit()
        if rng.random() < 0.2:
            follower.restart()
    assert {*follower.store.jobs, *follower.store.finished} == {raw['metadata']['uid'] for raw in world.objects()}
    assert set(Counter((t.workload.uid, t.position) for t in follower.transitions).values()) == {1}
    assert all(value >= 0 for _, value in follower.counts)
    return world, follower


def ahead(raw):
    """The same write, from a client whose clock is a day ahead."""
    conditions = [
        each | {'lastTransitionTime': stamp(START + 86400)} if each['type'] == 'Finished' else each
        for each in raw['status']['conditions']
    ]
    metadata = raw['metadata'] | {'managedFields': [{'time': stamp(START + 86400)}]}
    return raw | {'metadata': metadata, 'status': raw['status'] | {'conditions': conditions}}


def told(follower):
    return [(t.workload.uid, t.kind, t.at) for t in follower.transitions if t.kind != 'pending']


@pytest.mark.parametrize('relatives', [False, True])
@pytest.mark.parametrize('seed', range(25))
def test_without_gaps_everything_is_told_once_and_on_time(seed, relatives):
    world, follower = follow(seed, relatives=relatives)
    assert told(follower) == world.truth
    assert follower.count('workload.held_time') == world.gpu_seconds
    ended = follower.count_by('workload.ended_time', 'kueue_outcome')
    assert ended + Counter(interrupted=follower.count('workload.interrupted_time')) == +world.ended_seconds


@pytest.mark.parametrize('seed', range(20))
def test_a_clock_that_runs_ahead_bills_no_time_and_dates_no_event_in_the_future(seed):
    world, follower = follow(seed, relatives=True, skew=True)
    assert told(follower) == world.truth
    assert follower.count('workload.held_time') == world.gpu_seconds


@pytest.mark.parametrize('seed', range(20))
def test_writes_that_arrive_late_count_from_their_own_times(seed):
    rng = random.Random(seed)
    world, follower, on_the_way = World(rng, relatives=True), Follower(START), []
    for last in [False] * 25 + [True]:
        on_the_way += [(*write, world.now) for _ in range(rng.randrange(12)) for write in world.step()]
        while on_the_way and (last or on_the_way[0][2] < world.now - 40):
            raw, deleted, at = on_the_way.pop(0)
            marked = raw | {'metadata': raw['metadata'] | {'deletionTimestamp': stamp(at)}} if deleted else raw
            follower.watch(None, marked, deleted=deleted, now=world.now)
        follower.run(world.now, current_until=world.now if last else START)
    assert told(follower) == world.truth
    assert follower.count('workload.held_time') == world.gpu_seconds


@pytest.mark.parametrize('seed', range(100))
def test_with_gaps_nothing_is_false_or_repeated(seed):
    world, follower = follow(seed, gaps=True, relatives=seed % 2)
    transitions = [t for t in follower.transitions if t.kind != 'pending']
    dated = [t for t in transitions if t.kind != 'deleted' and not (t.interruption and t.interruption.inferred)]
    assert not Counter((t.workload.uid, t.kind, t.at) for t in dated) - Counter(world.truth)
    happened = Counter((uid, kind) for uid, kind, _ in world.truth)
    cancelled = {t.workload.uid for t in transitions if t.summary and t.summary.outcome == 'cancelled'}
    assert all(happened[uid, 'deleted'] for uid in cancelled)
    happened.update((uid, 'deleted') for uid, kind, _ in world.truth if kind == 'finished' and uid not in world.jobs)
    seen = Counter((t.workload.uid, t.kind) for t in transitions)
    assert not seen - happened
    assert not any(seen[uid, 'deleted'] for uid, kind in seen if kind == 'finished')
    if world.counted:
        assert all(seen[uid, 'evicted'] == happened[uid, 'evicted'] for uid in world.jobs)
