from contextlib import closing

import pytest
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client
from datadog_checks.kueue.kube.errors import ApiError
from datadog_checks.kueue.sources.visibility import MOST, PAGE_SIZE, Visibility

from ..fake_api import FakeApi
from .fake_visibility import calls, visibility


@pytest.fixture
def api():
    with FakeApi() as api, closing(Client(credentials.from_dict(api.kubeconfig()))) as client:
        api.visibility = Visibility(client)
        yield api


def names(count):
    return [('team', str(number)) for number in range(count)]


@pytest.mark.parametrize(('served', 'used'), [(['v1beta1'], 'v1beta1'), (['v2', 'v1beta1', 'v1beta2'], 'v1beta2')])
def test_reads_the_newest_version_that_it_knows(api, served, used):
    api.fault = visibility([('other', 'a'), ('team', 'b')], served)
    assert api.visibility.cluster_queue('q') == {('other', 'a'): 0, ('team', 'b'): 1}
    assert api.visibility.local_queue('team', 'gpu') == {('team', 'b'): 1}
    assert [path.split('/')[3] for path, _ in calls(api)] == [used, used]
    assert len(api.requests) == 3


def test_reads_a_long_queue_in_pages(api):
    api.fault = visibility(names(2500))
    assert api.visibility.cluster_queue('q') == {key: place for place, key in enumerate(names(2500))}
    assert [query['offset'] for _, query in calls(api)] == ['0', '1000', '2000']


@pytest.mark.parametrize(('limit', 'read'), [(-1, 1), (0, 1), (1200, 1200), (2**63, MOST)])
def test_never_sends_a_limit_that_could_crash_kueue(api, limit, read):
    api.fault = visibility(names(MOST + 10))
    assert len(api.visibility.cluster_queue('q', limit)) == read
    assert all(1 <= int(query['limit']) <= PAGE_SIZE for _, query in calls(api))


def test_a_cluster_without_it_names_the_feature_gate(api):
    with pytest.raises(ApiError, match='VisibilityOnDemand'):
        api.visibility.cluster_queue('q')


@pytest.mark.parametrize(('code', 'remedy'), [(403, 'viewer-role'), (429, 'shedding'), (503, 'visibility-server')])
def test_a_refusal_has_its_remedy_and_is_not_retried(api, code, remedy):
    api.fault = visibility([])
    api.visibility.version()
    api.fail_with(code)
    with pytest.raises(ApiError, match=remedy):
        api.visibility.cluster_queue('q')
    assert len(calls(api)) == 1


@pytest.mark.parametrize('items', [[{}], [None], 7])
def test_a_reply_of_another_shape_is_an_api_error(api, items):
    api.fault = visibility([])
    api.visibility.version()
    api.fault = lambda handler, *_: handler.reply(200, {'items': items}) or True
    with pytest.raises(ApiError, match='no list of pending Workloads'):
        api.visibility.cluster_queue('q')
