import time
from contextlib import closing

import pytest
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client
from datadog_checks.kueue.sources.outage import LEADER_LEASE, find_outage

from ..builders import stamp


@pytest.fixture
def client(api):
    with closing(Client(credentials.from_dict(api.kubeconfig()))) as client:
        yield client


def renew(api, seconds_ago, namespace='kueue-system', duration=15):
    api.add_lease(namespace, LEADER_LEASE, renewTime=stamp(time.time() - seconds_ago), leaseDurationSeconds=duration)


def test_a_lease_that_has_run_out_is_an_outage(api, client):
    renew(api, 7200, 'batch-system')
    outage = find_outage(client)
    assert outage.startswith('Kueue is down: it has had no leader for 2h 0m.')
    assert outage.endswith('kubectl -n batch-system get pods')


def test_a_long_lease_has_not_run_out(api, client):
    renew(api, 60, duration=137)
    assert find_outage(client) is None


def test_the_lease_of_an_earlier_install_is_no_outage(api, client):
    renew(api, 7200, 'old-install')
    renew(api, 0, duration=137)
    assert find_outage(client) is None


def test_the_usual_namespaces_are_tried_when_listing_all_is_refused(api, client):
    renew(api, 7200, 'openshift-kueue-operator')
    api.fail_with(403, lambda path, query: 'openshift-kueue-operator' not in path)
    assert find_outage(client).startswith('Kueue is down')


@pytest.mark.parametrize(('code', 'is_down'), [(503, True), (403, False), (404, False)])
def test_without_the_lease_the_visibility_api_tells(api, client, code, is_down):
    def fault(handler, path, query):
        handler.refuse(code if 'visibility' in path else 403)
        return True

    api.fault = fault
    assert (find_outage(client) is not None) == is_down
