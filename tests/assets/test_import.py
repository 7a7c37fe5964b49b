"""scripts/import_assets.py, against a stand-in for Datadog's API on loopback."""

import importlib
import json
from collections import defaultdict

import pytest
from datadog_checks.kueue.testing.fake_cluster import FakeCluster, Handler

from scripts import import_assets

from .files import DASHBOARDS, MONITORS


class Datadog(Handler):
    def do_GET(self):
        path = self.path.partition('?')[0].removeprefix('/api/v1/')
        items = self.server.created[path]
        if (self.headers['DD-API-KEY'], self.headers['DD-APPLICATION-KEY']) != ('api-secret', 'app-secret'):
            self.reply(403, {'errors': ['Forbidden']})
        elif self.command == 'POST':
            items.append(json.loads(self.rfile.read(int(self.headers['Content-Length']))))
            self.reply(200, items[-1])
        else:
            self.reply(200, {'dashboards': items} if path == 'dashboard' else items)

    do_POST = do_GET


@pytest.fixture
def datadog(monkeypatch):
    monkeypatch.setenv('DD_API_KEY', 'api-secret')
    monkeypatch.setenv('DD_APP_KEY', 'app-secret')
    with FakeCluster(handler=Datadog) as server:
        server.created = defaultdict(list)
        yield server


def run(datadog, *arguments):
    import_assets.main(['--api-url', datadog.url, *arguments])
    return {path: len(items) for path, items in datadog.created.items()}


def test_everything_is_created_once(datadog):
    expected = {'dashboard': len(DASHBOARDS), 'monitor': len(MONITORS), 'logs/config/pipelines': 1}
    assert run(datadog) == expected
    assert run(datadog) == expected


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

    for payload in import_assets.payloads(kind):
        assert load(payload) == []
    assert load(payload | {'misspelt': 1}) == [f'{kind}.misspelt']
