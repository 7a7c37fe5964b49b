from pathlib import Path

import pytest

from ..scrape.conftest import endpoint, tls_endpoint  # noqa: F401
from .monitoring import running


@pytest.fixture(scope='session')
def monitoring(tmp_path_factory):
    with running(tmp_path_factory.mktemp('prometheus')) as started:
        yield started


@pytest.fixture(scope='session')
def assets():
    return Path(__file__).parents[2] / 'assets' / 'rebalance'
