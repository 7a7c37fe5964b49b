"""Resource-seconds beyond the nominal quota."""

import random

import pytest
from datadog_checks.kueue.model.queues import Queues
from datadog_checks.kueue.sources.queues import decode_cluster_queue

from ..builders import Life, cluster_queue
from ..state.follower import Follower
from ..state.world import START, World

BORROWED = 'cluster_queue.borrowed_time'


def queues(nominal=8, reserved=0):
    raw = cluster_queue(quotas={'h100': nominal}, reserved={'h100': reserved}, cohort='lab')
    return Queues.of([decode_cluster_queue(raw)])


@pytest.mark.parametrize('seed', range(15))
def test_borrowing_follows_each_change_and_not_the_runs(seed):
    rng = random.Random(seed)
    world, follower, expected = World(rng, relatives=True), Follower(START, queues=queues()), 0
    for _ in range(20):
        for _ in range(12):
            since, beyond = world.now, max(world.held() - 8, 0)
            for raw, deleted in world.step():
                follower.watch(world.now, raw, deleted=deleted)
            expected += beyond * (world.now - since)
        follower.run(world.now)
    assert follower.count(BORROWED) == pytest.approx(expected)


def test_a_quota_cut_starts_borrowing_with_no_change_to_a_job():
    follower = Follower(START, [Life('a', START, gpus=8).admit(START)], queues()).run(START + 10)
    follower.cluster.queues = queues(nominal=6)
    assert follower.run(START + 20).run(START + 30).count(BORROWED) == 2 * 20


def test_shards_that_share_a_cluster_queue_add_up_to_what_it_borrows():
    shards = [
        Follower(START, [Life('j', START, gpus, namespace=name).admit(START)], queues(reserved=12), namespace=name)
        for name, gpus in (('a', 9), ('b', 3))
    ]
    assert [shard.run(START + 10).count(BORROWED) for shard in shards] == [30, 10]


def test_what_a_new_queue_borrows_before_it_has_been_read_is_not_lost():
    brief, lasting = Life('a', START, gpus=10), Life('b', START, gpus=9)
    follower = Follower(START).watch(START + 5, brief.admit(START + 5)).run(START + 15)
    follower.watch(START + 20, brief.finish(START + 20), lasting.admit(START + 20)).run(START + 30).run(START + 45)
    follower.cluster.queues = queues()
    assert follower.run(START + 60).run(START + 75).count(BORROWED) == 2 * 15 + 1 * 55
