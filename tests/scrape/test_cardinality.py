"""The count of series, and the savings that it promises, are those of real runs."""

import pytest
import yaml
from datadog_checks.kueue.scrape.cardinality import count_series

from .mock import Agent, health
from .pages import captured

PAGE = captured('v0.19.2', 0)[-1]


def series_of_a_first_run(endpoint, aggregator, **options):
    Agent(endpoint, **options).scrape(PAGE)
    metrics = [metric for name in aggregator.metric_names for metric in aggregator.metrics(name)]
    buckets = [bucket for buckets in aggregator._histogram_buckets.values() for bucket in buckets]
    about_processes = ('kueue.process.restarts', 'kueue.leader_election.changes')  # The scraper does not send these.
    return len({(each.name, frozenset(each.tags)) for each in metrics + buckets if each.name not in about_processes})


@pytest.mark.parametrize(
    'options',
    [
        {},
        {'histogram_buckets_as_distributions': True},
        {'exclude_labels': ['priority_class']},
        {'metric_patterns': {'exclude': ['workqueue']}},
    ],
    ids=str,
)
def test_the_count_is_what_a_first_run_sends_and_submits_nothing(endpoint, aggregator, options):
    endpoint.serve(PAGE)
    count = Agent(endpoint, **options).scraper.count_series()
    assert aggregator.metric_names == []
    assert health() == []
    assert count.total == series_of_a_first_run(endpoint, aggregator, **options)


def test_each_option_saves_what_is_promised(endpoint, aggregator):
    endpoint.serve(PAGE)
    count = Agent(endpoint).scraper.count_series()
    options = [saving.option for saving in count.savings]
    assert options == ['collect_histogram_buckets: false', 'collect_local_queue_metrics: false']
    for saving in count.savings:
        left = series_of_a_first_run(endpoint, aggregator, **yaml.safe_load(saving.option))
        assert count.total - left == saving.series


def test_only_the_checks_own_series_are_put_down_to_workload_metrics():
    metrics = {'kueue.workload.waiting': 1500, 'kueue.workload.held_time.tpu': 500, 'kueue.feed.mode': 1}
    count = count_series(metrics | {'kueue.workload.eviction_latency.seconds.sum': 9}, {})
    assert (
        count.describe()
        == '2,010 series. The option that would cut the most (2,000) is collect_workload_metrics: false.'
    )
