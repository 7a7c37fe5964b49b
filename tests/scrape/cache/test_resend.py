"""A bucket that stands still is left out, and every sum stays what the base class would make it."""

import random
import time

import pytest
from datadog_checks.base import OpenMetricsBaseCheckV2
from datadog_checks.kueue.scrape.cache import resend
from datadog_checks.kueue.scrape.options import RENAMES

from ..aggregator_model import BASELINE_SECONDS, AggregatorModel, Comparison
from ..mock import Agent, values
from ..pages import family, histogram, process

FAMILY, NAME = 'kueue_admission_wait_time_seconds', 'admission.wait_time.seconds'
BOUNDS = (1, 10, 100)
MODES = [{}, {'non_cumulative_histogram_buckets': True}]


def waits_page(waits):
    """`waits` has each queue's observations."""
    samples = []
    for queue, observed in sorted(waits.items()):
        labels = f'cluster_queue="{queue}"'
        samples += [f'_bucket{{{labels},le="{bound}"}} {sum(wait <= bound for wait in observed)}' for bound in BOUNDS]
        samples += [f'_bucket{{{labels},le="+Inf"}} {len(observed)}']
        samples += [f'_sum{{{labels}}} {sum(observed)}', f'_count{{{labels}}} {len(observed)}']
    return family(FAMILY, 'histogram', *samples)


def our_check_and_the_stock_one(endpoint, options):
    ours = Agent(endpoint, **options).check
    names = {'metrics': [{FAMILY: NAME}], 'rename_labels': RENAMES, 'namespace': 'kueue'}
    return ours, OpenMetricsBaseCheckV2('kueue', {}, [{**ours.instance, **names}])


@pytest.mark.parametrize('options', [*MODES, {'exclude_labels': ['cluster_queue']}], ids=str)
@pytest.mark.parametrize('seed', range(3))
def test_each_run_adds_what_the_base_class_adds_through_a_random_history(endpoint, clock, options, seed):
    rng, waits, hidden = random.Random(seed), {}, set()
    comparison = Comparison(*our_check_and_the_stock_one(endpoint, options))
    for _ in range(80):
        clock.tick(rng.choice([15] * 20 + [120, 120, 7 * 3600, 26 * 3600]))
        queue = rng.choice('abcdefghijkl')
        match rng.choice(['wait'] * 10 + ['nothing'] * 6 + ['hide', 'delete', 'kueue', 'check', 'agent']):
            case 'wait':
                waits.setdefault(queue, []).append(rng.choice([0.5, 5, 50, 500]))
            case 'hide':
                hidden ^= {queue}
            case 'delete':
                waits.pop(queue, None)
            case 'kueue':  # It restarts, and some queues are soon back at the values that they had.
                waits = {name: observed[: rng.randint(0, 2)] for name, observed in waits.items()}
            case 'check':  # It is scheduled anew on an Agent that keeps its baselines.
                comparison.checks = our_check_and_the_stock_one(endpoint, options)
            case 'agent':
                comparison = Comparison(*our_check_and_the_stock_one(endpoint, options))
        page = waits_page({name: observed for name, observed in waits.items() if name not in hidden})
        endpoint.serve(page, code=503 if rng.random() < 0.1 else 200)
        comparison.run()


def stand_still_for_a_day_and_then_grow(endpoint, clock, options):
    comparison = Comparison(*our_check_and_the_stock_one(endpoint, options))
    endpoint.serve(waits_page({queue: [5] * 1000 for queue in 'abc'}))
    interval = 570
    for _ in range(BASELINE_SECONDS // interval + 3):
        comparison.run()
        clock.tick(interval)
    endpoint.serve(waits_page({queue: [5] * 1001 for queue in 'abc'}))
    return comparison.run().growth


@pytest.mark.parametrize('options', MODES, ids=str)
def test_a_bucket_keeps_its_baseline_for_longer_than_the_agent_would(endpoint, clock, options):
    growth = stand_still_for_a_day_and_then_grow(endpoint, clock, options)
    assert {value for (name, *_), value in growth.items() if name.endswith('.bucket')} == {1}


def test_the_comparison_notices_a_baseline_that_has_expired(endpoint, clock, monkeypatch):
    monkeypatch.setattr(resend, 'RESEND_SECONDS', 10**9)
    with pytest.raises(AssertionError, match='1001'):
        stand_still_for_a_day_and_then_grow(endpoint, clock, {})


@pytest.mark.parametrize(('options', 'changed'), [(MODES[0], [2, 2]), (MODES[1], [2])], ids=str)
def test_only_the_buckets_that_changed_are_sent(endpoint, clock, options, changed):
    agent = Agent(endpoint, **options)
    agent.scrape(waits_page({'a': [5], 'b': [5], 'c': [5]}))
    assert len(values(f'{NAME}.bucket')) == 9
    agent.scrape(waits_page({'a': [5], 'b': [5, 5], 'c': [5]}))
    assert values(f'{NAME}.bucket') == changed
    assert values(f'{NAME}.count') == [1, 2, 1]


def test_the_buckets_are_sent_again_a_few_on_each_run(endpoint, clock):
    check, model = Agent(endpoint).check, AggregatorModel()
    endpoint.serve(waits_page({f'queue-{number}': [5] for number in range(2 * resend.TURNS)}))
    everything = model.run(check).buckets
    runs = []
    for _ in range(resend.RESEND_SECONDS // 15):
        clock.tick(15)
        runs.append(model.run(check).buckets)
    assert max(map(len, runs)) <= 4 * len(BOUNDS)
    assert {call[:5] for run in runs for call in run} == {call[:5] for call in everything}


@pytest.mark.parametrize('moved', ['time', 'monotonic'])
def test_either_clock_brings_the_buckets_due(monkeypatch, moved):
    schedule, clock = resend.ResendSchedule(), getattr(time, moved)
    assert schedule.take_due_turns() == {resend.EVERY_RUN}
    monkeypatch.setattr(time, moved, lambda: clock() + 10**6)
    assert schedule.take_due_turns() == resend.ALL_TURNS


def test_the_buckets_of_a_distribution_are_sent_on_every_run(endpoint, aggregator):
    agent = Agent(endpoint, histogram_buckets_as_distributions=True)
    for _ in range(3):
        agent.scrape(waits_page({'a': [5]}))
        assert len(aggregator.histogram_bucket(f'kueue.{NAME}')) == 4


def test_a_cache_that_waited_sends_everything_when_its_leader_answers_again(endpoint):
    agent = Agent(endpoint, behind_service=True)
    leader = histogram(FAMILY, 'cluster_queue="a"', {1: 1, '+Inf': 1}, 1) + process(leader=True)
    agent.scrape(leader)
    agent.scrape(process(leader=False, started=7))
    agent.scrape(leader)
    assert values(f'{NAME}.bucket') == [1]
