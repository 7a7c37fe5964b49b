import pytest
from datadog_checks.kueue.kube import client as client_module
from datadog_checks.kueue.kube import listing
from datadog_checks.kueue.kube.errors import ApiError
from datadog_checks.kueue.kube.listing import RepeatedList, read_list

from .objects import WORKLOADS, client_of, decode, thing


@pytest.fixture
def client(api, monkeypatch):
    monkeypatch.setattr(client_module, 'PAGE_SIZE', 2)
    api.add(*(thing(name) for name in 'abcde'))
    with client_of(api) as client:
        yield client


def names(result):
    return ''.join(name for name, _ in result.items)


def test_every_page_is_read_and_progress_is_told(api, client):
    progress = []
    result = read_list(client, WORKLOADS, decode, on_progress=lambda *counts: progress.append(counts))
    assert names(result) == 'abcde'
    assert result.version == api.resource_version
    assert progress == [(2, 5), (4, 5)]


@pytest.mark.parametrize('size', ['many', None, [1]])
def test_a_malformed_item_is_named_and_the_list_goes_on(api, client, size):
    api.add(thing('b', size))
    seen = []
    result = read_list(client, WORKLOADS, decode, on_malformed=seen.append)
    assert names(result) == 'acde'
    assert result.malformed == {'uid-b': 'team/b'}
    assert [raw['spec']['size'] for raw in seen] == [size]


def test_items_that_are_not_objects_are_malformed(api, client):
    page = {'metadata': {}, 'items': [None, thing('a'), 7]}
    api.fault = lambda handler, *_: not handler.reply(200, page)
    result = read_list(client, WORKLOADS, decode)
    assert names(result) == 'a'
    assert list(result.malformed.values()) == ['(unnamed)']


def test_an_exact_list_shows_the_past_on_every_page(api, client):
    then = api.resource_version
    api.add(thing('a', 2), thing('f'))
    api.delete(thing('e'))
    result = read_list(client, WORKLOADS, decode, version=then)
    assert result.items == [(name, 1) for name in 'abcde']
    assert result.version == then


def test_a_list_that_expires_between_pages_starts_over_once(api, client):
    api.fail_with(410, lambda path, query: 'continue' in query and api.count() == 2)
    assert names(read_list(client, WORKLOADS, decode)) == 'abcde'
    api.fail_with(410, lambda path, query: 'continue' in query)
    with pytest.raises(ApiError, match='410'):
        read_list(client, WORKLOADS, decode)


def test_too_many_objects_are_refused_at_the_first_page(api, client, monkeypatch):
    monkeypatch.setattr(listing, 'MAX_OBJECTS', 4)
    with pytest.raises(ApiError, match='more than 4 objects'):
        read_list(client, WORKLOADS, decode)
    assert api.count() == 1


def test_a_repeated_list_decodes_only_what_changed(api, client):
    decoded = []
    repeated = RepeatedList(client, lambda raw: decoded.append(raw['metadata']['name']) or decode(raw))
    api.add(thing('c', 'many'))
    repeated.read(WORKLOADS)
    decoded.clear()
    api.add(thing('b', 2))
    api.delete(thing('e'))
    result = repeated.read(WORKLOADS)
    assert decoded == ['b']
    assert result.items == [('a', 1), ('b', 2), ('d', 1)]
    assert result.malformed == {'uid-c': 'team/c'}
