from pathlib import Path

import pytest


@pytest.fixture(scope='session')
def assets():
    return Path(__file__).parents[2] / 'assets' / 'rebalance'
