import random

import pytest
from datadog_checks.kueue.agent.delivery.journal import SEGMENTS, Journal, Unreadable


class KilledError(Exception):
    pass


class Disk(dict):
    written = 0
    tear_in = None

    def read(self, key):
        return self.get(key, '')

    def write(self, key, value):
        self.written += len(value)
        self[key] = value
        if self.tear_in is not None:
            self.tear_in -= 1
            if self.tear_in < 0:
                self[key], self.tear_in = value[: len(value) // 2], None
                raise KilledError


@pytest.mark.parametrize('seed', range(5))
def test_any_torn_write_leaves_the_last_whole_state(seed):
    rng, disk = random.Random(seed), Disk()
    journal, state = Journal(disk), {}
    journal.save(0, {}, 0, list)
    saved = 0, {}
    for step in range(1, 200):
        changes = {str(rng.randrange(400)): rng.choice([None, step]) for _ in range(rng.choice([0, 5, 150]))}
        state = {key: value for key, value in (state | changes).items() if value is not None}
        disk.tear_in = rng.choice([0, 1]) if rng.random() < 0.02 else None
        try:
            journal.save(step, changes, len(state), state.items)
            saved = step, state
        except KilledError:
            journal, state = Journal(disk), saved[1]
        loaded = Journal(disk).load()
        assert (loaded.summary, dict(loaded.entries())) == saved
    assert len(disk) <= SEGMENTS + 4


def test_what_is_written_follows_the_changes_and_not_the_size():
    rng, disk = random.Random(0), Disk()
    journal, state = Journal(disk), {str(n): rng.random() for n in range(20_000)}
    journal.save(0, {}, len(state), state.items)
    whole, disk.written = disk.written, 0
    for step in range(100):
        journal.save(step, {str(rng.randrange(20_000)): rng.random() for _ in range(20)}, len(state), state.items)
    assert disk.written / 100 < whole / 25


def test_a_snapshot_that_lacks_a_whole_batch_is_damaged():
    disk = Disk()
    Journal(disk).save(0, {}, 1000, dict.fromkeys(map(str, range(1000)), 1).items)
    disk['snapshot0'] = disk['snapshot0'].rpartition(' ')[0]
    with pytest.raises(Unreadable, match='damaged'):
        dict(Journal(disk).load().entries())
