"""The manual's configurations load, and its links and paths lead somewhere."""

import json
import re
import textwrap

import pytest
import yaml
from datadog_checks.base import ConfigurationError
from datadog_checks.kueue import KueueCheck
from datadog_checks.kueue.config_models import InstanceConfig, SharedConfig

from .assets.configurations import DEPLOY, ROOT, configurations

PAGES = [ROOT / 'README.md', *sorted(ROOT.glob('docs/*.md'))]
FENCE = re.compile(r'^ *```(\w*)\n(.*?)^ *```', re.M | re.S)
AGENT_KEYS = {'instances', 'init_config', 'cluster_check', 'logs', 'ad_identifiers', 'ignore_autodiscovery_tags'}


def each(paths):
    return pytest.mark.parametrize('path', paths, ids=lambda path: path.relative_to(ROOT).as_posix())


def snippets(path):
    if path.suffix == '.yaml':
        return [path.read_text()]
    return [textwrap.dedent(text) for kind, text in FENCE.findall(path.read_text()) if kind in ('yaml', 'json')]


def load(snippet):
    """Initializes each instance as an Agent would, which contacts nothing. Options shown alone get an endpoint."""
    documents = list(yaml.safe_load_all(snippet))
    found, options = list(configurations(documents)), InstanceConfig.model_fields.keys()
    # Kueue's configuration has a `metrics` key too.
    if not found and isinstance(documents[0], dict) and documents[0].keys() & options - {'metrics'}:
        found = [{'instances': [{'openmetrics_endpoint': 'https://127.0.0.1/metrics', **documents[0]}]}]
    instances = [(config, instance) for config in found for instance in config['instances']]
    assert len(instances) >= len(re.findall(r'openmetrics_endpoint"?:', snippet)), 'an instance was not recognized'
    for config, instance in instances:
        shared = config.get('init_config') or {}
        unknown = config.keys() - AGENT_KEYS | shared.keys() - SharedConfig.model_fields.keys()
        assert not unknown | instance.keys() - options - {'name'}, 'unknown option'
        resolved = json.loads(json.dumps(instance).replace('%%host%%', '127.0.0.1').replace('%%port%%', '8443'))
        KueueCheck('kueue', shared, [resolved]).run_check_initializations()
        sends_own_token = instance.get('bearer_token_auth') and 'bearer_token_path' not in instance
        assert not (sends_own_token and instance.get('tls_verify') is False), "the Agent's token is exposed"
    return len(instances)


@each([*PAGES, *sorted(DEPLOY.rglob('*.yaml'))])
def test_every_configuration_loads(path):
    loaded = sum(map(load, snippets(path)))
    assert loaded >= len(re.findall(r'openmetrics_endpoint"?: "?http', path.read_text())), 'put it in a yaml block'


@pytest.mark.parametrize(
    ('snippet', 'error'),
    [
        ('instances: [{openmetrics_endpoint: "http://a", tls_verfy: false}]', 'unknown option'),
        ('{clustercheck: true, instances: [{openmetrics_endpoint: "http://a"}]}', 'unknown option'),
        ('confd: {kueue.yaml: "instances: [{openmetrics_endpoint: a, timeout: soon}]"}', 'timeout'),
        ('confd: {keue.yaml: "instances: [{openmetrics_endpoint: a}]"}', 'not recognized'),
        ("""ad.datadoghq.com/endpoints.checks: '{"kueue": {"instances": [{"lease": "a"}]}}'""", 'lease'),
        ('workload_event_types: [preempted]', 'workload_event_types'),
        ('{bearer_token_auth: true, tls_verify: false}', 'exposed'),
    ],
)
def test_a_wrong_configuration_would_be_caught(snippet, error):
    with pytest.raises((AssertionError, ConfigurationError), match=error):
        load(snippet)


def anchors(page):
    headings = re.findall(r'^#+ (.+)', FENCE.sub('', page.read_text()), re.M)
    return {re.sub(r'[^\w -]', '', heading.lower()).replace(' ', '-') for heading in headings}


@each(PAGES)
def test_relative_links_resolve(path):
    def resolves(link):
        file, _, anchor = link.partition('#')
        target = path.parent / file if file else path
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r'\]\((?!\w+:)([^)\s]+)\)', FENCE.sub('', path.read_text()))
    assert [link for link in links if not resolves(link)] == []


def test_the_manifests_that_pages_and_remedies_name_exist():
    text = ''.join(path.read_text() for path in (*PAGES, *ROOT.glob('kueue/**/*.py'), *DEPLOY.rglob('*.yaml')))
    named = set(re.findall(r'assets/deploy/[\w./-]*\w', text))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
