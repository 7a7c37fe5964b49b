"""Random histories through the whole check, on bad days, against what really happened."""

import copy
import random
from collections import Counter

import pytest
from datadog_checks.kueue.kube import reflector
from datadog_checks.kueue.testing.submissions import tag

from ..builders import stamp
from ..runner import START
from ..state.world import World

INTERVAL = 15


class Day:
    """A cluster with random jobs, and two places where an instance of the check can run."""

    def __init__(self, seed, api, agents, clock):
        self.rng, self.api, self.clock = random.Random(seed), api, clock
        self.world = World(self.rng, relatives=True)
        api.skew = self.rng.choice([0, -3600, 90])
        self.world.now = START + api.skew
        api.add_lease()
        options = {'lease': 'datadog/kueue-check', 'openmetrics_endpoint': None}
        self.agents = [agents(max_events_per_run=4, **options) for _ in range(2)]
        self.running = self.agents[: self.rng.choice([1, 2])]
        self.play(runs=2, busy=False)

    def play(self, runs=1, busy=True):
        for _ in range(runs):
            until = self.world.now + INTERVAL
            for _ in range(self.rng.randrange(8) if busy else 0):
                self._step()
            self._idle(max(until - self.world.now, 1))
            for agent in self.running:
                agent.run()
                assert agent.last.errors == []

    def hand_over(self):
        """Stops an instance, or starts one, with or without its cache."""
        agent = self.rng.choice(self.agents)
        if agent in self.running:
            self.rng.choice([agent.kill, agent.unschedule])()
            self.running.remove(agent)
        else:
            if self.rng.random() < 0.5:
                agent.cache.clear()
            agent.restart()
            self.running.append(agent)

    def calm_down(self):
        self.api.watch_delay = 0
        while not self.running:
            self.hand_over()
        self.play(runs=5, busy=False)
        while self.gauge('feed.events.backlog'):
            self.play(busy=False)

    def gauge(self, name):
        return sum(agent.gauge(name) or 0 for agent in self.running)

    def count(self, name, **tags):
        return sum(agent.count(name, **tags) for agent in self.agents)

    def told(self):
        events = [event for agent in self.agents for event in agent.events]
        steps = [(tag(event, 'kueue_workload_uid'), tag(event, 'kueue_transition')) for event in events]
        return Counter(step for step in steps if step[1] != 'pending')

    def _step(self):
        writes = self.world.step()
        self.clock.now = self.world.now - self.api.skew
        for raw, deleted in writes:
            dated = {'deletionTimestamp': stamp(self.world.now)} if deleted else {}
            self.api.write('workloads', raw | {'metadata': raw['metadata'] | dated}, deleted)

    def _idle(self, seconds):
        self.world.gpu_seconds += seconds * self.world.held()
        self.world.now += seconds
        self.clock.now = self.world.now - self.api.skew


@pytest.fixture
def day(request, api, agents, clock, monkeypatch):
    monkeypatch.setattr(reflector, '_CATCH_UP_SECONDS', 0.01)
    monkeypatch.setattr('datadog_checks.kueue.kube.watch._BURST_SECONDS', 0)
    return Day(request.param, api, agents, clock)


@pytest.mark.parametrize('day', range(8), indirect=True)
def test_handovers_skew_and_late_watches_change_no_event_and_no_count(day):
    for _ in range(30):
        if day.rng.random() < 0.2:
            day.hand_over()
        if day.rng.random() < 0.1:
            day.api.watch_delay = day.rng.choice([0, 40, 180])
        day.play()
    day.calm_down()
    happened = Counter((uid, kind) for uid, kind, _ in day.world.truth)
    assert day.told() == happened
    assert day.count('workload.transitions') - day.count('workload.transitions', kueue_transition='pending') == len(
        day.world.truth
    )
    assert day.gauge('workload.held_resources.gpu') == day.world.held()
    # A skewed clock is known only to half a second.
    assert day.count('workload.held_time.gpu') == pytest.approx(day.world.gpu_seconds, rel=0.005 * bool(day.api.skew))
    assert day.count('feed.gap.seconds') == 0


@pytest.mark.parametrize('day', range(4), indirect=True)
def test_expired_history_repeats_nothing_and_invents_nothing(day):
    for _ in range(30):
        if day.rng.random() < 0.25:
            day.hand_over()
            day.api.expire_history(lists=day.rng.random() < 0.5)
        day.play()
    day.calm_down()
    happened = Counter((uid, kind) for uid, kind, _ in day.world.truth)
    # A job that finished and went in a gap is only known to have gone.
    happened.update((uid, 'deleted') for uid, kind in list(happened) if kind == 'finished')
    assert not day.told() - happened
    assert day.gauge('workload.held_resources.gpu') == day.world.held()


@pytest.mark.parametrize('day', range(4), indirect=True)
def test_after_a_restore_of_etcd_the_check_follows_what_is_left(day):
    day.play(runs=6)
    version, backup = day.api.resource_version, copy.deepcopy((day.world.jobs, day.world.variants))
    day.play(runs=8)
    day.api.restore(version)
    day.world.jobs, day.world.variants = backup
    for _ in range(8):
        day.play()
        if day.rng.random() < 0.2:
            day.hand_over()
    day.calm_down()
    assert day.gauge('workload.held_resources.gpu') == day.world.held()
    told, truth, held_time = day.told(), len(day.world.truth), day.count('workload.held_time.gpu')
    gpu_seconds = day.world.gpu_seconds
    day.play(runs=5)
    day.calm_down()
    assert day.told() - told == Counter((uid, kind) for uid, kind, _ in day.world.truth[truth:])
    assert day.count('workload.held_time.gpu') - held_time == pytest.approx(
        day.world.gpu_seconds - gpu_seconds, rel=0.02
    )
