import random

import pytest
from datadog_checks.kueue.kube.freshness import Freshness, VersionSample


@pytest.fixture
def freshness():
    freshness = Freshness('')
    freshness.listed('10', 100)
    return freshness


def deliver(freshness, version, now):
    on_time = freshness.is_on_time(str(version), now)
    freshness.reached(str(version))
    return on_time


def test_a_quiet_collection_is_proven_by_the_caches_version(freshness):
    freshness.sampled(VersionSample(115, cached=8, stored=50))
    assert freshness.current_until == 115


def test_a_cache_that_is_ahead_needs_a_bookmark(freshness):
    freshness.sampled(VersionSample(115, cached=50, stored=50))
    assert freshness.current_until == 100
    freshness.reached('50')
    assert freshness.current_until == 115


def test_a_cache_that_is_seen_to_be_behind_proves_nothing_until_it_recovers(freshness):
    for time, stored in ((115, 20), (130, 30), (145, 40)):
        freshness.sampled(VersionSample(time, cached=10, stored=stored))
    assert not deliver(freshness, 15, now=150)
    assert freshness.current_until == 115
    freshness.sampled(VersionSample(160, cached=15, stored=50))
    assert freshness.current_until == 115
    assert deliver(freshness, 55, now=165)
    freshness.sampled(VersionSample(175, cached=55, stored=60))
    assert freshness.current_until == 175


def test_writes_from_a_gap_are_not_dated_by_their_arrival(freshness):
    freshness.resumed(VersionSample(200, cached=12, stored=12))
    assert [deliver(freshness, version, now=200) for version in (11, 12, 13)] == [False, False, True]


@pytest.mark.parametrize('seed', range(20))
def test_the_proven_time_never_passes_a_write_that_is_still_on_its_way(freshness, seed):
    rng, version, on_the_way, delay = random.Random(seed), 10, [], 0
    for now in range(101, 1500):
        if rng.random() < 0.01:
            delay = rng.choice([0, 0, 20, 200])
        if rng.random() < 0.3:
            version += 1
            on_the_way.append((now, version))
        while on_the_way and on_the_way[0][0] + delay <= now:
            deliver(freshness, on_the_way.pop(0)[1], now)
        if now % 15 == 0:
            freshness.sampled(VersionSample(now, version, version))
            oldest = on_the_way[0][0] if on_the_way else now + 1
            assert oldest - 16 <= freshness.current_until < oldest
