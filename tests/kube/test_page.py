import json
import random

import pytest
from datadog_checks.kueue.kube.page import ListPage, without_field_sets

OPENING = {'apiVersion': 'kueue.x-k8s.io/v1beta2', 'kind': 'Workload'}


def item(number, **more):
    return {**OPENING, 'metadata': {'uid': str(number), 'resourceVersion': str(more)}, **more}


def decoded(page):
    return [raw for _, raw in page.items()]


def body(items, separators=(',', ':')):
    return json.dumps({'items': items, 'kind': 'List', 'metadata': {'continue': 'c'}}, separators=separators).encode()


@pytest.mark.parametrize('separators', [(',', ':'), (', ', ': ')])
@pytest.mark.parametrize('count', [0, 1, 2, 3, 7])
def test_every_item_in_order(count, separators):
    items = [item(number) for number in range(count)]
    page = ListPage(body(items, separators))
    assert decoded(page) == items
    assert len(page) == count
    assert page.metadata == {'continue': 'c'}


@pytest.mark.parametrize('position', range(5))
@pytest.mark.parametrize('inside', [[0, item(9)], [item(8), item(9), item(9)], body([item(8), item(9)]).decode()])
def test_an_item_that_holds_the_likeness_of_another(position, inside):
    items = [item(number, spec=inside if number == position else 0) for number in range(5)]
    assert decoded(ListPage(body(items))) == items


def test_only_what_changed_is_decoded_again():
    items = [item(number) for number in range(6)]
    known = dict(ListPage(body(items)).items())
    items[0], items[3] = item(0, spec=1), item(3, spec=1)
    assert [raw for _, raw in ListPage(body(items)).items(known) if raw] == [items[0], items[3]]


@pytest.mark.parametrize('cut', [1, 40, 100, 200])
def test_a_truncated_page_is_refused(cut):
    with pytest.raises(json.JSONDecodeError):
        ListPage(body([item(number) for number in range(6)])[:-cut])


def random_value(rng, depth):
    """Any JSON, which is often an object or a text that looks like the start of an item."""
    choice = rng.randrange(6 if depth else 2)
    if choice == 0:
        return rng.choice([None, True, 1.5, 'é\n"\\', '"items":['])
    if choice == 1:
        return body([item(1), item(2)]).decode()
    children = [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if choice == 2:
        return children
    return {'items': children} if choice == 3 else item(rng.randrange(9), items=children)


@pytest.mark.parametrize('seed', range(10))
def test_cutting_a_random_page_gives_what_decoding_it_whole_does(seed):
    rng = random.Random(seed)
    for _ in range(100):
        items = [item(n, spec=random_value(rng, rng.randrange(4))) for n in range(rng.randrange(7))]
        text = body(items)
        assert decoded(ListPage(text)) == items
        with pytest.raises(ValueError):  # noqa: PT011
            decoded(ListPage(text[: rng.randrange(len(text))]))


@pytest.mark.parametrize('embeds', [False, True])
def test_built_in_kinds_are_cut_too(embeds):
    claims = [{'metadata': {'name': 'one'}}, {'metadata': {'name': 'two'}}]
    items = [{'metadata': {'name': f'p{n}', 'uid': str(n)}, 'spec': claims if embeds else []} for n in range(5)]
    assert decoded(ListPage(body(items))) == items


@pytest.mark.parametrize('sort_keys', [True, False])
@pytest.mark.parametrize('manager', [{'manager': 'kueue'}, {}])
def test_leaving_out_field_sets_changes_nothing_else(sort_keys, manager):
    entry = {
        'apiVersion': 'v1',
        **manager,
        'time': 't',
        'fieldsType': 'FieldsV1',
        'fieldsV1': {'f:a': {}, 'f:manager': {}},
    }
    labels = {'a': '', 'fieldsType': 'FieldsV1', 'fieldsV1': '{', 'manager': json.dumps(entry, separators=(',', ':'))}
    raw = {'metadata': {'labels': labels, 'managedFields': [entry, entry]}, 'spec': {}}
    slim = json.loads(without_field_sets(json.dumps(raw, separators=(',', ':'), sort_keys=sort_keys).encode()))
    if sort_keys and manager:
        del entry['fieldsType'], entry['fieldsV1']
    assert slim == raw
