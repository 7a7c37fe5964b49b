"""Fixtures for real servers. A test that uses one is marked `servers`, whether or not it says so."""

import contextlib

import pytest

from .cluster import Cluster
from .prometheus import running


@pytest.hookimpl(tryfirst=True)  # This must run before -m selects tests.
def pytest_collection_modifyitems(items):
    for item in items:
        if {'cluster', 'start_cluster', 'monitoring'} & set(item.fixturenames):
            item.add_marker('servers')


@pytest.fixture(scope='session')
def cluster(tmp_path_factory):
    """Shared by the tests of one process, so keep to a namespace of your own."""
    with Cluster(tmp_path_factory.mktemp('cluster')) as started:
        yield started


@pytest.fixture
def start_cluster(tmp_path_factory):
    """Starts a pristine cluster that ends with the test. Takes the options of Cluster."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(Cluster(tmp_path_factory.mktemp('cluster'), **options))


@pytest.fixture(scope='session')
def monitoring(tmp_path_factory):
    """A Prometheus that the tests of one process share, each under a cluster ID of its own."""
    with running(tmp_path_factory.mktemp('prometheus')) as started:
        yield started
