"""scripts/import_assets.py, against a stand-in for Datadog's API on loopback."""

import importlib
import json
from collections import defaultdict
from types import SimpleNamespace

import pytest
from datadog_checks.kueue.testing.fake_cluster import FakeCluster, Handler

from scripts import import_assets

from .files import DASHBOARDS, MONITORS


class Datadog(Handler):
    """Keeps what is created. Its first `throttled` writes get a 429, and a monitor with `invalid` in it gets a 400."""

    def do_GET(self):
        server, path = self.server, self.path.partition('?')[0].removeprefix('/api/v1/')
        text = self.rfile.read(int(self.headers.get('Content-Length', 0))).decode()
        if (self.headers['DD-API-KEY'], self.headers['DD-APPLICATION-KEY']) != ('api-secret', 'app-secret'):
            self.reply(403, {'errors': ['Forbidden']})
        elif self.command == 'GET':
            self.reply(200, {'dashboards': server.created[path]} if path == 'dashboard' else server.created[path])
        elif server.throttled:
            server.throttled -= 1
            self.send_response(429)
            self.send_header('X-RateLimit-Reset', '7')
            self.send_header('Content-Length', '0')
            self.end_headers()
        elif path == 'monitor/validate':
            self.reply(*((400, {'errors': ['bad query']}) if server.invalid in text else (200, {})))
        elif self.command == 'POST':
            server.created[path].append(json.loads(text) | {'id': len(server.created[path])})
            self.reply(200, {})
        else:
            path, _, number = path.rpartition('/')
            server.created[path][int(number)] = json.loads(text) | {'id': int(number)}
            self.reply(200, {})

    do_POST = do_PUT = do_GET


@pytest.fixture
def datadog(monkeypatch):
    monkeypatch.setenv('DD_API_KEY', 'api-secret')
    monkeypatch.setenv('DD_APP_KEY', 'app-secret')
    with FakeCluster(handler=Datadog) as server:
        server.created, server.throttled, server.invalid = defaultdict(list), 0, 'no monitor has this'
        yield server


def run(datadog, *arguments):
    import_assets.main(['--api-url', datadog.url, *arguments])
    return {path: len(items) for path, items in datadog.created.items()}


def test_everything_is_created_once(datadog):
    expected = {'dashboard': len(DASHBOARDS), 'monitor': len(MONITORS), 'logs/config/pipelines': 1}
    assert run(datadog) == expected
    assert run(datadog) == expected
    assert run(datadog, '--update') == expected


def test_nothing_is_written_if_one_monitor_is_invalid(datadog):
    datadog.invalid = 'oldest_wait'
    with pytest.raises(SystemExit, match=r'starvation\.json failed.*bad query'):
        run(datadog)
    assert not any(datadog.created.values())


def test_a_429_is_waited_out_but_not_for_ever(datadog, monkeypatch):
    waits = []
    monkeypatch.setattr(import_assets, 'time', SimpleNamespace(sleep=waits.append))
    datadog.throttled = 2
    assert run(datadog, '--only', 'dashboards') == {'dashboard': len(DASHBOARDS)}
    assert waits == [7, 7]
    datadog.throttled = 100
    with pytest.raises(SystemExit, match='429'):
        run(datadog)


def test_edits_survive_until_an_update_which_keeps_recipients_and_tags(datadog):
    run(datadog, '--only', 'monitors', '--notify', '@team @ana@example.com')
    monitors = datadog.created['monitor']
    monitors[0]['tags'].append('team:ml')
    as_shipped = dict(monitors[0])
    monitors[0] |= {'name': 'Renamed', 'query': 'edited'}
    assert run(datadog, '--only', 'monitors') == {'monitor': len(MONITORS)}
    assert monitors[0]['query'] == 'edited'
    run(datadog, '--only', 'monitors', '--update')
    assert monitors[0] == as_shipped
    run(datadog, '--only', 'monitors', '--update', '--notify', '@others')
    assert monitors[0]['message'].endswith('{{/is_recovery}}\n@others')


def test_an_update_renames_the_former_assets_and_leaves_datadogs_alone(datadog):
    of_datadog = {'id': 0, 'title': 'Kueue Overview', 'description': None}
    ours = {'id': 1, 'title': 'Kueue Overview', 'description': 'Ten questions. From the independent Kueue check.'}
    datadog.created['dashboard'] = [of_datadog, ours]
    datadog.created['monitor'] = [{'id': 0, 'name': import_assets.FORMER_NAMES['gpus_idle']}]
    counts = run(datadog, '--update')
    assert counts['dashboard'] == len(DASHBOARDS) + 1
    assert counts['monitor'] == len(MONITORS)
    assert datadog.created['dashboard'][0] is of_datadog
    assert datadog.created['dashboard'][1]['title'] == DASHBOARDS['kueue_overview']['title']
    assert datadog.created['monitor'][0]['query'] == MONITORS['gpus_idle']['query']


def test_recipient_hears_of_recoveries_too(datadog):
    assert run(datadog, '--only', 'monitors', '--notify', '@team') == {'monitor': len(MONITORS)}
    assert all(monitor['message'].endswith('{{/is_recovery}}\n@team') for monitor in datadog.created['monitor'])


@pytest.mark.parametrize(
    ('key', 'message'), [('', 'Set DD_APP_KEY'), ('wrong-secret', '403.*Check the keys'), ('a\nsecret', 'and the keys')]
)
def test_bad_key_is_explained_and_never_shown(datadog, monkeypatch, key, message):
    monkeypatch.setenv('DD_APP_KEY', key)
    with pytest.raises(SystemExit, match=message) as stopped:
        run(datadog)
    assert 'secret' not in str(stopped.value)


@pytest.mark.parametrize(
    ('kind', 'module', 'name'),
    [
        ('dashboards', 'dashboard', 'Dashboard'),
        ('monitors', 'monitor', 'Monitor'),
        ('logs', 'logs_pipeline', 'LogsPipeline'),
    ],
)
def test_payloads_load_in_the_api_clients_models(kind, module, name):
    client = pytest.importorskip('datadog_api_client')
    utils = importlib.import_module('datadog_api_client.model_utils')
    model = getattr(importlib.import_module(f'datadog_api_client.v1.model.{module}'), name)

    def faults(node, path):
        """The client is lenient: it keeps what it does not know, and marks what it cannot parse."""
        if isinstance(node, utils.UnparsedObject) or getattr(node, '_unparsed', False):
            yield path
        elif isinstance(node, utils.ModelComposed):
            yield from faults(node.get_oneof_instance(), path)
        elif isinstance(node, utils.ModelNormal):
            for key, value in node._data_store.items():
                yield from faults(value, f'{path}.{key}') if key in node.openapi_types else [f'{path}.{key}']
        elif isinstance(node, list):
            for index, item in enumerate(node):
                yield from faults(item, f'{path}[{index}]')

    def load(payload):
        loaded = utils.validate_and_convert_types(payload, (model,), [kind], True, True, client.Configuration())
        return list(faults(loaded, kind))

    for asset in import_assets.read_assets(kind):
        assert load(asset.payload) == []
    assert load(asset.payload | {'misspelt': 1}) == [f'{kind}.misspelt']
