"""The fast path gives Datadog exactly what the plain path and a stock check give, and reads only what is new."""

import gc
import random
import sys

import pytest
from datadog_checks.base import AgentCheck, OpenMetricsBaseCheckV2
from datadog_checks.kueue.catalog import SCRAPED
from datadog_checks.kueue.scrape import page as page_module
from datadog_checks.kueue.scrape.cache import label_sets
from datadog_checks.kueue.scrape.cache.lines import CachedSample, LineReader
from datadog_checks.kueue.scrape.options import RENAMES
from datadog_checks.kueue.scrape.pipeline import Pipeline
from datadog_checks.kueue.scrape.queue_tags import Entity

from ..aggregator_model import AggregatorModel, Comparison
from ..mock import PLAIN_PATH, Agent, values
from ..pages import RELEASES, build, captured, family, histogram, pending, process

DISTRIBUTIONS = {'histogram_buckets_as_distributions': True, 'collect_counters_with_distributions': True}
OPTIONS = [
    {},
    DISTRIBUTIONS,
    {'non_cumulative_histogram_buckets': True},
    {'collect_histogram_buckets': False},
    {'rename_labels': {'status': 'state', 'upper_bound': 'le'}},
    {'exclude_labels': ['replica_role', 'upper_bound']},
    {'include_labels': ['cluster_queue', 'name']},
    {'exclude_metrics': ['kueue_pending_workloads', 'kueue_cluster_queue_.*']},
    {'exclude_metrics_by_labels': {'cluster_queue': ['b']}},
    {'exclude_metrics_by_labels': {'upper_bound': ['^1']}},
    {'exclude_metrics_by_labels': {'upper_bound': ['^1']}, **DISTRIBUTIONS},
    {'raw_line_filters': [' 3$', 'le="2.5"', 'TYPE kueue_pending']},
    {'metric_patterns': {'include': ['workloads', 'wait'], 'exclude': [r'\.sum$']}},
    {'metric_patterns': {'exclude': ['wait']}, **DISTRIBUTIONS},
    {'extra_metrics': ['go_sched.+', {'kueue_admitted_workloads': {'name': 'both', 'type': 'counter_gauge'}}]},
    {'extra_metrics': ['go_sched.+'], 'cache_metric_wildcards': False},
    {'share_labels': {'kueue_build_info': {'labels': ['git_version']}}, 'cache_shared_labels': False},
    {'hostname_label': 'cluster_queue', 'hostname_format': 'h-<HOSTNAME>'},
    {'tags': ['cluster:x', 'kube_namespace:system', 'drop:me'], 'ignore_tags': ['drop'], 'disable_generic_tags': True},
    {'hostname_label': 'upper_bound'},
    {'raw_metric_prefix': 'kueue_', 'extra_metrics': ['.+']},
    {'tag_by_endpoint': True, 'collect_follower_metrics': True},
]
if hasattr(AgentCheck, 'multiple_histogram_buckets_unsupported_reason'):
    OPTIONS.append({**DISTRIBUTIONS, 'collect_histograms_as_distributions': True})


@pytest.fixture
def parsed(monkeypatch):
    """The text about queues that either path parses: lines on the plain path, and label sets on the fast one."""
    texts, stream, parse_labels = [], Pipeline.stream_connection_lines, label_sets.parse_labels

    def spy_on_lines(pipeline):
        for line in stream(pipeline):
            if line.startswith('kueue_'):
                texts.append(line)
            yield line

    monkeypatch.setattr(Pipeline, 'stream_connection_lines', spy_on_lines)
    monkeypatch.setattr(label_sets, 'parse_labels', lambda text: texts.append(text.decode()) or parse_labels(text))
    return texts


@pytest.fixture
def read(monkeypatch):
    """The lines that the fast path reads."""
    lines, read_line = [], LineReader.read
    monkeypatch.setattr(LineReader, 'read', lambda reader, line: lines.append(line.decode()) or read_line(reader, line))
    return lines


def assert_succeeds(comparison):
    outcome = comparison.run()
    assert not outcome.failed
    assert outcome.others


def random_page(rng, oddities):
    """Series come and go, change places and take special values."""
    names = ['a', 'b', 'c d', r'q\"uote', r'back\\', r'new\nline', 'br} 1', 'x,le=', '# TYPE', 'caf\u00e9', '']

    def value():
        return rng.choice([1] * 12 + [0, 3, 2.5, '1e+06', 'NaN', '+Inf', '9.223372036854776e+18'])

    def some(template):
        roles = ['leader'] * 9 + ['follower']
        found = [
            f'{template.replace("@", name)},replica_role="{rng.choice(roles)}"' for name in names if rng.random() < 0.9
        ]
        return rng.sample(found, len(found)) if rng.random() < 0.3 else found

    def simple(name, kind, template):
        samples = [f'{{{labels}}} {value()}' for labels in some(template)]
        if samples and rng.random() < oddities:
            samples[0] += rng.choice([' 1700000000000', ' ', '\r', '\n', '\n# a comment', '\nstray 1'])
        return family(name, kind, *samples)

    def histograms(name, template):
        samples = []
        for labels in some(template):
            bounds = [bound for bound in (0, 1, 2.5, '1e+06', '+Inf') if rng.random() < 0.97]
            order = '{{{0},le="{1}"}}' if rng.random() < 0.8 else '{{le="{1}",{0}}}'
            samples += [f'_bucket{order.format(labels, bound)} {value()}' for bound in bounds]
            samples += [f'_sum{{{labels}}} {value()}', f'_count{{{labels}}} {value()}']
        return family(name, 'histogram', *samples)

    quota = 'cluster_queue="@",flavor="f",resource="cpu"'
    families = [
        histograms('kueue_admission_wait_time_seconds', 'cluster_queue="@"'),
        histograms('kueue_local_queue_ready_wait_time_seconds', 'name="@",namespace="n"'),
        simple('kueue_admitted_workloads_total', 'counter', 'cluster_queue="@"'),
        simple('kueue_cluster_queue_borrowing_limit', 'gauge', quota),
        simple('kueue_cluster_queue_resource_usage', 'gauge', quota),
        simple('kueue_cohort_subtree_quota', 'gauge', 'cohort="@",resource="cpu"'),
        simple('kueue_cohort_weighted_share', 'gauge', 'cohort="@"'),
        simple('kueue_finished_workloads', 'gauge', 'cluster_queue="@"'),
        simple('kueue_finished_workloads_total', 'counter', 'cluster_queue="@"'),
        simple('kueue_pending_workloads', 'gauge', 'cluster_queue="@",status="active"'),
        family('go_gc_duration_seconds', 'summary', f'{{quantile="0"}} {value()}', f'_sum {value()}', '_count 2'),
    ]
    version = 'v0.17.1' if rng.random() < 0.9 else 'v0.19.2'
    return build(version) + ''.join(text for text in families if rng.random() < 0.95) + process(leader=True)


@pytest.mark.parametrize('options', OPTIONS, ids=str)
def test_random_pages_give_what_the_plain_path_gives(endpoint, tagger, monkeypatch, options):
    monkeypatch.setattr(page_module, '_BLOCK_BYTES', 700)
    rng, spec = random.Random(str(options)), {}
    agents = Agent(endpoint, **options), Agent(endpoint, **options, **PLAIN_PATH)
    for agent in agents:
        agent.scraper.limit_is_set = lambda kind, queue, *_: spec.get(queue)
    comparison = Comparison(*(agent.check for agent in agents))
    for run in range(16):
        if rng.random() < 0.8 or not run:
            endpoint.serve(random_page(rng, oddities=0.1))
        if rng.random() < 0.3:
            entities = 'kubernetes_kueue_queue://clusterqueue//a', 'kubernetes_kueue_queue://localqueue/n/b'
            tagger.set_tags({rng.choice([*entities, 'kueue_resource_flavor://f']): [f'team:{run}']})
        spec.update(a=rng.choice([True, False, None]), b=rng.choice([True, False]))
        for agent in agents:
            agent.check.set_dynamic_tags(f'era:{run // 12}')
        assert_succeeds(comparison)


@pytest.mark.parametrize('replica', [0, 1])
@pytest.mark.parametrize('release', RELEASES)
def test_captured_pages_give_what_the_plain_path_gives(endpoint, release, replica):
    comparison = Comparison(Agent(endpoint).check, Agent(endpoint, **PLAIN_PATH).check)
    for page in captured(release, replica)[::3]:
        endpoint.serve(page)
        assert_succeeds(comparison)


@pytest.mark.parametrize('options', [each for each in OPTIONS if 'raw_metric_prefix' not in each], ids=str)
def test_a_stock_check_agrees_on_families_that_need_nothing_special(endpoint, options):
    kept = ('go_gc_dur', 'go_sched_lat', 'kueue_admission_wait', 'kueue_admitted_work', 'kueue_build', 'kueue_pending')
    ours = Agent(endpoint, **options).check
    defaults = {
        'metrics': [{metric.family: metric.name for metric in SCRAPED}],
        'rename_labels': RENAMES | options.get('rename_labels', {}),
    }
    stock = OpenMetricsBaseCheckV2('kueue', {}, [{**ours.instance, **defaults, 'namespace': 'kueue'}])
    comparison = Comparison(ours, stock)
    for page in captured('v0.19.2', 0)[::9]:
        endpoint.serve(''.join(f'# HELP {text}' for text in page.split('# HELP ') if text.startswith(kept)))
        assert_succeeds(comparison)


def test_openmetrics_format_gives_what_the_text_format_gives(endpoint):
    page = histogram('kueue_ready_wait_time_seconds', 'cluster_queue="a"', {'1.0': 1, '+Inf': 2}, 5) + pending(4)
    endpoint.serve(page)
    expected = AggregatorModel().run(Agent(endpoint).check)
    assert expected.buckets
    endpoint.serve(page + '# EOF\n', Content_Type='application/openmetrics-text')
    assert AggregatorModel().run(Agent(endpoint, use_latest_spec=True).check) == expected


def test_telemetry_counts_every_sample_on_every_run(endpoint, aggregator):
    agent = Agent(endpoint, telemetry=True)
    for _ in range(2):
        agent.scrape(pending(4))
        aggregator.assert_metric('kueue.telemetry.metrics.processed.count', 1)
        aggregator.assert_metric('kueue.telemetry.payload.size', len(pending(4)))


def queues(numbers, value=1):
    labels = [f'name="q{number}",namespace="n"' for number in numbers]
    lines = [f'{part}{{{one}{le}}} {value}' for one in labels for part, le in [('_bucket', ',le="1"'), ('_sum', '')]]
    return family('kueue_local_queue_ready_wait_time_seconds', 'histogram', *lines)


@pytest.mark.parametrize('options', [{}, DISTRIBUTIONS])
@pytest.mark.parametrize('numbers', [range(50), range(1, 50), range(3, 50)], ids=['more', 'as many', 'fewer'])
def test_only_a_new_series_is_parsed(endpoint, parsed, options, numbers):
    agent = Agent(endpoint, **options)
    agent.scrape(queues(number for number in range(50) if number != 25))
    parsed.clear()
    agent.scrape(queues(numbers, value=2))
    assert ['"q25"' in text for text in parsed] == [True]


@pytest.mark.parametrize('others', [range(50), range(3, 50), range(1, 51)], ids=['same', 'fewer', 'moved'])
def test_a_line_that_was_on_the_last_page_is_not_read(agent, read, others):
    last = queues(range(50))
    agent.scrape(last)
    read.clear()
    page = queues(others).replace('"q25",namespace="n"} 1', '"q25",namespace="n"} 2')
    agent.scrape(page)
    assert read == [line for line in page.splitlines(keepends=True) if line not in last]


@pytest.mark.parametrize('release', RELEASES)
def test_no_family_about_queues_on_a_real_page_takes_the_plain_path(agent, parsed, release):
    agent.scrape(captured(release, 0)[-1])
    assert [text for text in parsed if text.startswith('kueue_')] == []


@pytest.mark.parametrize('method', ['_aggregator', '_format_namespace'])
def test_a_base_that_lacks_a_private_method_gets_the_plain_path(endpoint, parsed, monkeypatch, method):
    original = getattr(AgentCheck, method)

    def only_for_the_base(check):
        """The base goes on working, as it would after renaming the method."""
        if not sys._getframe(1).f_globals['__name__'].startswith('datadog_checks.base'):
            raise AttributeError(method)
        return original.__get__(check)

    monkeypatch.setattr(AgentCheck, method, property(only_for_the_base))
    agent = Agent(endpoint)
    for value in (1, 1, 4):
        parsed.clear()
        agent.scrape(queues([0], value))
        assert values('local_queue.ready_wait_time.seconds.bucket') == [value]
        assert len(parsed) == 2
    assert agent.counted['kueue.local_queue.ready_wait_time.seconds.bucket'] == 3


def test_lines_that_move_between_blocks_keep_their_values(endpoint, monkeypatch):
    monkeypatch.setattr(page_module, '_BLOCK_BYTES', 1500)
    rng, counts = random.Random(1), dict.fromkeys(range(0, 120, 2), 1)
    comparison = Comparison(Agent(endpoint).check, Agent(endpoint, **PLAIN_PATH).check)
    for _ in range(40):
        for number in rng.sample(range(120), rng.choice([0, 1, 2, 20])):
            counts[number] = rng.choice([None, 1, 2, 3])
        lines = [f'_bucket{{cluster_queue="q{n}",le="1"}} {count}' for n, count in sorted(counts.items()) if count]
        endpoint.serve(family('kueue_ready_wait_time_seconds', 'histogram', *lines) + pending(1))
        assert_succeeds(comparison)


def test_only_a_retagged_series_is_parsed(agent, parsed, tagger):
    agent.scrape(queues(range(50)))
    parsed.clear()
    tagger.set_tags({'kubernetes_kueue_queue://localqueue/n/q25': ['team:x']})
    agent.scrape()
    assert ['"q25"' in text for text in parsed] == [True]


def test_a_followers_page_behind_the_service_does_not_cost_the_leaders_series(endpoint, parsed):
    agent, page = Agent(endpoint, behind_service=True), queues(range(5)) + process(leader=True)
    agent.scrape(page)
    agent.scrape(process(leader=False, started=7))
    parsed.clear()
    agent.scrape(page)
    assert parsed == []


@pytest.mark.parametrize('path', [{}, PLAIN_PATH])
@pytest.mark.parametrize(
    ('option', 'left_out'), [('collect_local_queue_metrics', 'local_queue'), ('collect_histogram_buckets', '_bucket')]
)
def test_what_is_left_out_is_not_parsed(endpoint, parsed, read, path, option, left_out):
    page = captured('v0.19.2', 0)[-1]
    assert left_out in page
    Agent(endpoint, **path, **{option: False}).scrape(page)
    assert parsed
    assert [line for line in parsed + read if left_out in line] == []


def test_memory_goes_with_the_series(agent):
    def remembered():
        gc.collect()
        return sum(type(thing) in (CachedSample, label_sets.LabelSet, Entity) for thing in gc.get_objects())

    def settle(page):
        for _ in range(3):
            agent.scrape(page)
        return remembered()

    few = settle(queues(range(2)) + pending(1))
    assert settle(queues(range(200)) + pending(1)) == few + 198 * 4
    assert settle(queues(range(2)) + pending(1)) == few
    assert settle(pending(1)) == few - 2 * 4
