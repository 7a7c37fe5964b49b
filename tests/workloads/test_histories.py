"""Random lives of Workloads, with random gaps and restarts, against what really happened."""

import random
from collections import Counter

import pytest
from datadog_checks.kueue.workloads.checkpoint import Checkpoint, Place
from datadog_checks.kueue.workloads.decode import decode
from datadog_checks.kueue.workloads.outbox import Outbox
from datadog_checks.kueue.workloads.tracker import Cluster, Tracker

from ..builders import Life
from .test_journal import Disk

START = 1000


class World:
    """Makes Kueue's writes in a valid order, and notes each transition as (uid, kind, time)."""

    def __init__(self, rng):
        self.rng, self.now, self.counted = rng, START, rng.random() < 0.7  # before v0.12 evictions are not counted
        self.jobs, self.made, self.truth, self.gpu_seconds = {}, 0, [], 0

    def step(self):
        """Returns (object, deleted)."""
        rng = self.rng
        elapsed = rng.choice([0, 0, 1, 4])
        self.gpu_seconds += elapsed * self.held()
        t = self.now = self.now + elapsed
        if len(self.jobs) < 2 or rng.random() < 0.08:
            self.made += 1
            job = Life(f'j{self.made}', t, gpus=rng.choice([1, 2, 8]))
            self.jobs[job.uid] = job
            return self.note(job, 'created'), False
        job = rng.choice(list(self.jobs.values()))
        if job.holds('Finished') or rng.random() < 0.03:
            del self.jobs[job.uid]
            return self.note(job, *[] if job.holds('Finished') else ['deleted']), True
        if not job.holds('QuotaReserved'):
            how = rng.choice(['wait', 'reserve', 'admit'])
            getattr(job, how)(t)
            return self.note(
                job, *{'wait': [], 'reserve': ['quota_reserved'], 'admit': ['quota_reserved', 'admitted']}[how]
            ), False
        if job.holds('Evicted'):
            job.release(t)
            return job.raw, False
        if rng.random() < 0.35:
            rng.choice([job.preempt, job.evict])(t, counted=self.counted)
            return self.note(job, 'evicted'), False
        for condition, act, kind in (('Admitted', job.admit, 'admitted'), ('PodsReady', job.ready, 'running')):
            if not job.holds(condition):
                act(t)
                return self.note(job, kind), False
        job.finish(t)
        return self.note(job, 'finished'), False

    def note(self, job, *kinds):
        self.truth += [(job.uid, kind, self.now) for kind in kinds]
        return job.raw

    def held(self):
        return sum(j.per_pod for j in self.jobs.values() if j.holds('QuotaReserved') and not j.holds('Finished'))


def follow(seed, gaps):
    rng = random.Random(seed)
    world, disk, tracker = World(rng), Disk(), Tracker(Cluster(), START)
    checkpoint, told, gpu_seconds = Checkpoint(disk, Cluster(), 'owner', 60, 30), [], 0
    for _ in range(25):
        writes = [(*world.step(), world.now) for _ in range(rng.randrange(12))]
        if gaps and rng.random() < 0.5:
            told += tracker.relist([decode(job.raw) for job in world.jobs.values()], world.jobs, world.now)
        else:
            for raw, deleted, at in writes:
                record = decode(raw)
                told += tracker.delete(record.uid, record, at) if deleted else tracker.change(record, at)
        gauges, counts = tracker.ledger.settle(world.now)
        assert sum(v for series, v in gauges if series.metric == 'workload.held_resources') == world.held()
        gpu_seconds += sum(v for series, v in counts if series.metric == 'workload.held_time')
        checkpoint.save({'': Place(tracker, '1')}, Outbox(), world.now)
        tracker.touched.clear()
        if rng.random() < 0.2:
            checkpoint = Checkpoint(disk, Cluster(), 'owner', 60, 30)
            restored = checkpoint.load(world.now)[0][''].tracker
            assert (restored.jobs, restored.finished) == (tracker.jobs, tracker.finished)
            tracker = restored
    assert {*tracker.jobs, *tracker.finished} == set(world.jobs)
    numbers = Counter((t.workload.uid, t.number) for t in told)
    assert set(numbers.values()) == {1}
    return world, [t for t in told if t.kind != 'pending'], gpu_seconds


@pytest.mark.parametrize('seed', range(40))
def test_without_gaps_everything_is_told_once_and_on_time(seed):
    world, told, gpu_seconds = follow(seed, gaps=False)
    assert [(t.workload.uid, t.kind, t.time) for t in told] == world.truth
    assert gpu_seconds == world.gpu_seconds


@pytest.mark.parametrize('seed', range(120))
def test_with_gaps_nothing_is_false_or_repeated(seed):
    world, told, _ = follow(seed, gaps=True)
    undated = [t for t in told if t.kind == 'deleted' or (t.eviction and t.eviction.inferred)]
    assert not Counter((t.workload.uid, t.kind, t.time) for t in told if t not in undated) - Counter(world.truth)
    happened = Counter((uid, kind) for uid, kind, _ in world.truth)
    happened.update((uid, 'deleted') for uid, kind, _ in world.truth if kind == 'finished' and uid not in world.jobs)
    seen = Counter((t.workload.uid, t.kind) for t in told)
    assert not seen - happened
    assert not any(seen[uid, 'deleted'] for uid, kind in seen if kind == 'finished')
    if world.counted:
        assert all(seen[uid, 'evicted'] == happened[uid, 'evicted'] for uid in world.jobs)
