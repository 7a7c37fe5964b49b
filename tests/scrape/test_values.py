"""What reaches a graph, and under which name."""

import pytest

from .mock import Agent, tags, values
from .pages import admitted, build, family, histogram, pending

QUOTA = 'cluster_queue="a",flavor="f",resource="cpu"'
WAIT = histogram('kueue_admission_wait_time_seconds', 'cluster_queue="a"', {1: 1, 10240: 1, '+Inf': 2}, 43201)


@pytest.mark.parametrize('order', [1, -1])
@pytest.mark.parametrize(
    ('name', 'sent_as'),
    [
        ('kueue_finished_workloads', 'finished_workloads'),
        ('kueue_local_queue_finished_workloads', 'local_queue.finished_workloads'),
        ('go_memstats_alloc_bytes', 'go.memstats.alloc_bytes'),
        ('kueue_not_yet_invented', 'not_yet_invented'),
        ('sidecar_things', 'things'),
    ],
)
def test_a_counter_does_not_overwrite_the_gauge_of_its_name(endpoint, name, sent_as, order):
    pair = [family(name, 'gauge', ' 3'), family(f'{name}_total', 'counter', ' 50')][::order]
    Agent(endpoint, extra_metrics=[{'sidecar_things': 'things'}]).scrape(pending(0) + ''.join(pair))
    assert (values(sent_as), values(f'{sent_as}.count')) == ([3], [50])


def test_openmetrics_format_keeps_both_of_a_name_and_counts_no_creation_time(endpoint, agent):
    name = 'kueue_finished_workloads'
    page = family(name, 'gauge', ' 3') + family(name, 'counter', '_total 50', '_created 1700000000') + '# EOF\n'
    endpoint.serve(page, Content_Type='application/openmetrics-text; version=1.0.0')
    agent.scrape()
    assert (values('finished_workloads'), values('finished_workloads.count')) == ([3], [50])


def test_use_latest_spec_accepts_the_older_format_that_kueue_answers_with(endpoint):
    Agent(endpoint, use_latest_spec=True).scrape(pending(4))
    assert values('pending_workloads') == [4]


def limit_page(version, kind, value):
    return (build(version) if version else '') + family(
        f'kueue_cluster_queue_{kind}_limit', 'gauge', f'{{{QUOTA}}} {value}'
    )


def limit(kind):
    return values(f'cluster_queue.{kind}_limit.cpu'), values(f'cluster_queue.{kind}_unlimited')


@pytest.mark.parametrize('kind', ['borrowing', 'lending'])
@pytest.mark.parametrize('version', ['v0.17.5', 'v0.18.1', 'v0.20.0-devel'])
def test_no_limit_is_said_explicitly(agent, kind, version):
    for value, expected in [('+Inf', ([], [1])), (0, ([0], [])), (8, ([8], [])), ('+Inf', ([], [1]))]:
        agent.scrape(limit_page(version, kind, value))
        assert limit(kind) == expected


@pytest.mark.parametrize('kind', ['borrowing', 'lending'])
@pytest.mark.parametrize('version', ['', 'v0.14.8', 'v0.17.4', 'v0.18.0'])
def test_only_the_spec_tells_a_limit_of_0_from_none_on_older_releases(agent, kind, version):
    spec = {}
    agent.scraper.limit_is_set = lambda *key: spec.get(key)
    agent.scrape(limit_page(version, kind, 0))
    assert limit(kind) == ([], [])
    for is_set, expected in [(True, ([0], [])), (False, ([], [1])), (None, ([], []))]:
        spec[kind, 'a', 'f', 'cpu'] = is_set
        agent.scrape()
        assert limit(kind) == expected
    agent.scrape(limit_page(version, kind, 8))
    assert limit(kind) == ([8], [])


def test_help_text_settles_a_limit_of_0_in_a_vendors_build(agent):
    agent.scrape(limit_page('1.4-vendor', 'borrowing', 0).replace('Help.', 'If unset, this is +Inf.'))
    assert limit('borrowing') == ([0], [])


@pytest.mark.parametrize('owner', ['cluster_queue', 'cohort'])
@pytest.mark.parametrize('sentinel', ['9.223372036854776e+18', 'NaN', '+Inf'])
def test_an_infinite_share_is_flagged_and_kept_off_the_graph(agent, owner, sentinel):
    for value, expected in [(250, ([250], [])), (sentinel, ([], [1])), (0, ([0], []))]:
        agent.scrape(family(f'kueue_{owner}_weighted_share', 'gauge', f'{{{owner}="a"}} {value}'))
        assert (values(f'{owner}.weighted_share'), values(f'{owner}.weighted_share_infinite')) == expected


@pytest.mark.parametrize('sentinel', ['9.223372036854776e+18', '1.8446744073709552e+19', 'NaN', '-Inf'])
def test_no_sentinel_gets_through_on_any_metric(agent, sentinel):
    for value, expected in [(sentinel, []), (7, [7]), (sentinel, [])]:
        agent.scrape(pending(value))
        assert values('pending_workloads') == expected


@pytest.mark.parametrize('name', ['quota', 'resource_reservations'])
def test_cohort_cpu_is_rescaled_for_exactly_the_releases_that_give_millicores(agent, name):
    for version, cpu, cores in [
        ('v0.17.0', 0, 0),
        ('v0.17.0', 500, 0.5),
        ('v0.17.1', 96000, 96),
        ('v0.17.2', 96000, 96000),
        ('v0.17.10', 96000, 96000),
    ]:
        samples = f'{{cohort="c",resource="cpu"}} {cpu}', '{cohort="c",resource="memory"} 96000'
        agent.scrape(build(version) + family(f'kueue_cohort_subtree_{name}', 'gauge', *samples))
        assert (values(f'cohort_subtree.{name}.cpu'), values(f'cohort_subtree.{name}.memory')) == ([cores], [96000])


def test_only_whole_devices_are_gpus_and_each_series_keeps_its_resource(endpoint, aggregator):
    suffixes = {
        'nvidia.com/gpu': 'gpu',
        'amd.com/gpu': 'gpu',
        'gpu.intel.com/i915': 'gpu',
        'nvidia.com/mig-1g.5gb': 'other',
        'gpu.memory': 'other',
        'example.com/credits': 'other',
        'google.com/tpu': 'tpu',
    }
    samples = [f'{{resource="{resource}"}} {value}' for value, resource in enumerate(suffixes)]
    agent = Agent(endpoint, resource_name_map={'google.com/tpu': 'tpu'})
    agent.scrape(family('kueue_cluster_queue_resource_usage', 'gauge', *samples))
    for value, (resource, suffix) in enumerate(suffixes.items()):
        aggregator.assert_metric(f'kueue.cluster_queue.resource_usage.{suffix}', value, [f'resource:{resource}'], 1)


def test_a_future_family_is_collected_under_a_derived_name(agent):
    agent.scrape(
        histogram('kueue_local_queue_nap_seconds', 'name="q",namespace="n"', {'+Inf': 2}, 9)
        + family('kueue_cluster_queue_resource_debt', 'gauge', f'{{{QUOTA}}} 4')
        + family('multikueue_retries_total', 'counter', ' 5')
    )
    assert tags('local_queue.nap.seconds.sum') == {'kueue_local_queue:q', 'namespace:n', 'kube_namespace:n'}
    assert values('cluster_queue.resource_debt.cpu') == [4]
    assert values('multikueue.retries.count') == [5]


def test_the_metrics_option_replaces_the_built_in_names(endpoint, aggregator):
    Agent(endpoint, metrics=[{'kueue_pending_workloads': 'waiting'}]).scrape(admitted(1) + pending(4))
    assert aggregator.metric_names == ['kueue.waiting']


def test_a_prefix_from_a_proxy_is_removed(endpoint):
    Agent(endpoint, raw_metric_prefix='edge_').scrape(pending(4).replace('kueue_', 'edge_kueue_'))
    assert values('pending_workloads') == [4]


def test_nothing_is_lost_after_2000_series(agent):
    samples = [f'{{name="q{n}",namespace="n"}} 1' for n in range(2500)]
    agent.scrape(family('kueue_local_queue_pending_workloads', 'gauge', *samples) + pending(4))
    assert (len(values('local_queue.pending_workloads')), values('pending_workloads')) == (2500, [4])


def test_a_limit_that_the_user_sets_holds_on_every_run(endpoint, aggregator):
    agent = Agent(endpoint, max_returned_metrics=2)
    for _ in range(2):
        agent.scrape(WAIT)
        assert sum(len(aggregator.metrics(name)) for name in aggregator.metric_names) == 2


@pytest.mark.parametrize(
    ('options', 'buckets', 'distribution'),
    [
        ({}, [1, 1], []),
        ({'non_cumulative_histogram_buckets': True}, [1, 0], []),
        ({'collect_histogram_buckets': False}, [], []),
        ({'histogram_buckets_as_distributions': True}, [], [1, 0, 1]),
        ({'histogram_buckets_as_distributions': 'true', 'collect_counters_with_distributions': False}, [], [1, 0, 1]),
        ({'histogram_buckets_as_distributions': 'false'}, [1, 1], []),
    ],
)
def test_a_histogram_keeps_its_sum_and_count_in_every_mode(endpoint, aggregator, options, buckets, distribution):
    Agent(endpoint, **options).scrape(WAIT)
    name = 'admission.wait_time.seconds'
    assert values(f'{name}.sum') == [43201]
    assert values(f'{name}.count') == [2]
    assert values(f'{name}.bucket') == buckets
    assert [bucket.value for bucket in aggregator.histogram_bucket(f'kueue.{name}')] == distribution


def test_no_time_is_given_since_a_garbage_collection_that_has_not_happened(agent):
    agent.scrape(pending(1) + family('go_memstats_last_gc_time_seconds', 'gauge', ' 0'))
    assert values('go.memstats.time_since_last_gc.seconds') == []


def test_the_version_becomes_metadata(agent, datadog_agent):
    agent.scrape(build('v0.19.2'))
    datadog_agent.assert_metadata(agent.check.check_id, {'version.raw': 'v0.19.2', 'version.minor': '19'})
