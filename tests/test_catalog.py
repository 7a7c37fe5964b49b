import runpy
from pathlib import Path

import pytest
from datadog_checks.kueue import catalog

from .scrape.conftest import endpoint  # noqa: F401
from .scrape.mock import Agent
from .scrape.pages import RELEASES, captured

ROOT = Path(__file__).resolve().parent.parent


def test_generated_files_are_current():
    for path, content in runpy.run_path(str(ROOT / 'scripts/generate.py'))['files']().items():
        assert path.read_text() == content, f'{path.name} is stale: run scripts/generate.py'


def test_no_name_is_declared_twice():
    parts = [part for metric in (*catalog.SCRAPED, *catalog.DERIVED) for part in metric.parts()]
    assert len(parts) == len(catalog.submitted())


@pytest.mark.parametrize('release', RELEASES)
def test_a_real_page_gives_only_declared_names_types_and_tags(endpoint, aggregator, release):  # noqa: F811
    Agent(endpoint).scrape(captured(release, 0)[-1])
    declared = catalog.submitted()
    assert len(aggregator.metric_names) > 100
    assert set(aggregator.metric_names) - set(declared) == set()
    for name in aggregator.metric_names:
        sent = aggregator.metrics(name)
        assert {'gauge' if metric.type == aggregator.GAUGE else 'count' for metric in sent} == {declared[name].type}
        keys = {tag.partition(':')[0] for metric in sent for tag in metric.tags}
        if release == RELEASES[-1]:
            assert keys == set(declared[name].tags), name
