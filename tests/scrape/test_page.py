"""Seeded properties of the code that cuts a page into families, held against the library's parser."""

import random

import pytest
from datadog_checks.kueue.scrape import page as page_module
from datadog_checks.kueue.scrape.errors import ScrapeProblem
from datadog_checks.kueue.scrape.fetch import Reply
from datadog_checks.kueue.scrape.page import MetricsPage
from prometheus_client.parser import text_string_to_metric_families

from .aggregator_model import Comparison
from .mock import PLAIN_PATH, Agent
from .pages import admitted, build, family, histogram, pending, process

AWKWARD = ['a', '#', '# TYPE kueue_x gauge', r'\n# TYPE y gauge\n', '} 1', r'\"', 'é', 'leader_election_master_status']
DAMAGE = [b'', b'\n', b'\n\n', b'#', b'\n#', b'"', b'\\', b'{', b'}', b',', b' ', b'\t', b'\r', b'\0', b'\xff', b'=']
DAMAGE += [b'NaN', b'-', b'e999', b'9' * 400, b'_', b'le="', b'\n# TYPE ', b'\n# EOF\n', b'\x1b', b'\xe2\x80\xa8']


def read(text):
    return MetricsPage(Reply(text.encode(), 'text/plain'), 'the endpoint')


def random_family(rng, number):
    samples = [f'{{a="{rng.choice(AWKWARD)}",n="{n}"}} {n}' for n in range(rng.randint(1, 30))]
    text = family(f'kueue_thing_{number}', 'gauge', *samples).replace('Help.', rng.choice(AWKWARD))
    if rng.random() < 0.2:
        text = text.partition('\n')[2]  # It has no HELP line.
    return rng.choice(['', '', '# a comment\n']) + text + rng.choice(['', '', '\n', '\n\n'])


@pytest.mark.parametrize('seed', range(5))
def test_each_family_has_the_samples_that_the_library_finds(seed, monkeypatch):
    monkeypatch.setattr(page_module, '_BLOCK_BYTES', 100)
    rng = random.Random(seed)
    for _ in range(20):
        leader, started = rng.random() < 0.5, rng.randint(1, 2 * 10**9)
        parts = [*(random_family(rng, number) for number in range(rng.randint(1, 6))), process(leader, started)]
        text = ''.join(rng.sample(parts, len(parts)))
        page = read(text)
        pieces = [b''.join((each.header, *page.lines(each))).decode() for each in page.families]
        found = [list(text_string_to_metric_families(piece)) for piece in pieces]
        assert found == [[], *([metric] for metric in text_string_to_metric_families(text))]
        assert page.facts.leader == leader
        assert page.facts.started == started


def test_a_page_that_ends_within_a_line_is_never_accepted():
    text = build('v0.19.2') + pending(4) + process(leader=True)
    for length in range(len(text)):
        if not text[:length].endswith('\n'):
            with pytest.raises(ScrapeProblem):
                read(text[:length])


@pytest.mark.parametrize('options', [{}, {'histogram_buckets_as_distributions': True}], ids=str)
@pytest.mark.parametrize('seed', range(3))
def test_a_damaged_page_is_explained_and_both_paths_send_the_same(endpoint, options, seed):
    rng = random.Random(seed)
    waits = histogram('kueue_ready_wait_time_seconds', 'cluster_queue="a"', {1: 1, 5: 2, '+Inf': 2}, 5)
    limit = family('kueue_cluster_queue_lending_limit', 'gauge', '{cluster_queue="a",resource="cpu"} +Inf')
    whole = (build('v0.19.2') + admitted(3) + waits + limit + pending(4) + process(leader=True)).encode()
    pod = {'tags': ['kube_endpoint_ip:127.0.0.1'], **options}
    ours, plain = Agent(endpoint, **pod), Agent(endpoint, **pod, **PLAIN_PATH)
    comparison = Comparison(ours.check, plain.check)
    for _ in range(60):
        cut = rng.randrange(len(whole))
        endpoint.serve(whole[:cut] + rng.choice(DAMAGE) + whole[cut + rng.choice([0, 0, 1, 5]) :])
        if comparison.run().failed:
            with pytest.raises(ScrapeProblem):
                ours.scraper.scrape()
            plain.run()
