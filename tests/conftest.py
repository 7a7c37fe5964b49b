import pytest
from datadog_checks.base.stubs import aggregator as aggregator_stub
from datadog_checks.base.stubs import datadog_agent as agent_stub
from datadog_checks.base.stubs import tagger as tagger_stub

from .builders import page
from .fake_api import FakeApi
from .runner import Agent, Clock

pytest_plugins = ['tests.servers.plugin']


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test can reach the cluster or the proxy of the machine that it runs on, or see another test's output."""
    for name in ('KUBERNETES_SERVICE_HOST', 'KUBERNETES_SERVICE_PORT', 'HTTP_PROXY', 'HTTPS_PROXY'):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setenv('KUBECONFIG', str(tmp_path / 'no-kubeconfig'))
    for stub in (aggregator_stub, agent_stub, tagger_stub):
        stub.reset()


@pytest.fixture
def aggregator():
    return aggregator_stub


@pytest.fixture
def datadog_agent():
    return agent_stub


@pytest.fixture
def tagger():
    return tagger_stub


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def api():
    """An API server, and a leader's page at /0/metrics."""
    with FakeApi() as server:
        server.pages['0'] = page()
        yield server


@pytest.fixture
def agents(api):
    """Makes Agents for `api`, and stops them after the test."""
    import kubernetes  # noqa: F401 - a first run waits only so long for this import

    made = []
    yield lambda *args, **options: made.append(Agent(api, *args, **options)) or made[-1]
    for agent in made:
        agent.kill()
