"""Fixtures for real servers. A test that uses one is marked `servers`, whether or not it says so."""

import contextlib

import pytest

from .cluster import Cluster


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if {'cluster', 'start_cluster'} & set(item.fixturenames):
            item.add_marker('servers')


@pytest.fixture(scope='session')
def cluster(tmp_path_factory):
    """Shared by the tests of one process, so keep to a namespace of your own."""
    with Cluster(tmp_path_factory.mktemp('cluster')) as running:
        yield running


@pytest.fixture
def start_cluster(tmp_path_factory):
    """Starts a pristine cluster that ends with the test. Takes the options of Cluster."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(Cluster(tmp_path_factory.mktemp('cluster'), **options))
