import pytest

from ..servers.certificates import write_certificates
from .mock import Agent, Endpoint


@pytest.fixture
def endpoint():
    server = Endpoint()
    yield server
    server.stop()


@pytest.fixture
def tls_endpoint(tmp_path):
    ca, *certificate = write_certificates(tmp_path)
    server = Endpoint(certificate)
    server.ca = str(ca)
    yield server
    server.stop()


@pytest.fixture
def agent(endpoint):
    return Agent(endpoint)
