"""Each shipped configuration against a loopback server with the kind of certificate that it is meant for."""

import json
import socket

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from datadog_checks.kueue import KueueCheck
from datadog_checks.kueue.testing.submissions import run_once

from ..builders import page
from ..scrape.mock import Endpoint
from ..servers.certificates import _certificate
from .configurations import DEPLOY, configurations, manifests

UPSTREAM = 'kueue-controller-manager-metrics-service.kueue-system.svc'
RED_HAT = 'kueue-controller-manager-metrics-service.openshift-kueue-operator.svc'
VERIFIED = {
    'helm/cluster-check-verified.yaml': UPSTREAM,
    'service-annotation-verified.yaml': UPSTREAM,
    'openshift/values-verified.yaml': RED_HAT,
}
UNVERIFIED = (
    'helm/cluster-check.yaml',
    'service-annotation.yaml',
    'openshift/values.yaml',
    'operator/cluster-check.yaml',
)


class Site:
    """Kueue's pod, and the files that the shipped Helm values mount into the Agent's."""

    def __init__(self, directory):
        self.directory, self.server, self.check = directory, Endpoint(self._files(directory, 'localhost')[1]), None
        self.server.serve(page())
        for name, content in {'token/token': 'metrics-only', 'own-token': 'agents-own'}.items():
            self.write(name, content.encode())

    def write(self, name, content):
        (self.directory / name).parent.mkdir(exist_ok=True)
        (self.directory / name).write_bytes(content)

    def certify(self, name, trusted=True):
        ca, files = self._files(self.directory, name)
        self.server.socket.context.load_cert_chain(*files)
        if trusted:
            self.write('ca/ca.crt', ca)

    @staticmethod
    def _files(directory, name):
        """Red Hat's certificate is its own anchor, and no CA."""
        ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        leaf = x509.SubjectAlternativeName([x509.DNSName(name)]), x509.BasicConstraints(False, None)
        if name == RED_HAT:
            ca = certificate = _certificate('test-ca', key, key, *leaf)
        else:
            ca = _certificate('test-ca', ca_key, ca_key, x509.BasicConstraints(True, None))
            certificate = _certificate('kueue-metrics', key, ca_key, *leaf)
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        (directory / 'tls.pem').write_bytes(certificate + key.private_bytes(*form))
        return ca, [directory / 'tls.pem']

    def load(self, file, **options):
        [config] = configurations(manifests(file))
        text = json.dumps(config['instances'][0]).replace('/etc/kueue-check', str(self.directory))
        instance = json.loads(text.replace('%%host%%', '127.0.0.1').replace(':8443', f':{self.server.server_port}'))
        stand_ins = {'bearer_token_path': str(self.directory / 'own-token')}
        options |= {'collect_workload_events': False, 'collect_workload_metrics': False}
        self.check = KueueCheck('kueue', {}, [stand_ins | instance | options])
        return self

    def errors(self):
        return ''.join(run_once([self.check]).errors)

    def tokens(self):
        return [request['Authorization'] for request in self.server.requests]


@pytest.fixture
def site(tmp_path, monkeypatch):
    resolve, hosts = socket.getaddrinfo, dict.fromkeys((UPSTREAM, RED_HAT, '127.0.0.1'), '127.0.0.1')
    monkeypatch.setattr(socket, 'getaddrinfo', lambda host, *rest, **more: resolve(hosts[host], *rest, **more))
    made = Site(tmp_path)
    yield made
    made.check.cancel()
    made.server.stop()


def test_every_shipped_configuration_is_tried_here():
    files = {path.relative_to(DEPLOY).as_posix() for path in DEPLOY.rglob('*.yaml')}
    assert {file for file in files if list(configurations(manifests(file)))} == {*VERIFIED, *UNVERIFIED}


@pytest.mark.parametrize('file', UNVERIFIED)
def test_an_unverified_peer_gets_only_the_metrics_token(site, file):
    site.server.serve(page(), Connection='close')
    assert site.load(file).errors() == ''
    site.certify(RED_HAT, trusted=False)  # A renewed certificate needs no upkeep.
    assert site.errors() == ''
    assert site.tokens() == ['Bearer metrics-only'] * 2


@pytest.mark.parametrize(('file', 'name'), VERIFIED.items())
def test_a_verified_peer_gets_the_agents_token_as_it_rotates(site, file, name):
    site.certify(name)
    assert site.load(file).errors() == ''
    site.write('own-token', b'rotated')
    assert site.errors() == ''
    assert site.tokens() == ['Bearer agents-own', 'Bearer rotated']


@pytest.mark.parametrize(('file', 'name'), VERIFIED.items())
@pytest.mark.parametrize('fault', ['another name', 'another CA'])
def test_a_peer_that_fails_verification_gets_no_token(site, file, name, fault):
    site.certify('other.example.com' if fault == 'another name' else name)
    if fault == 'another CA':
        site.certify(name, trusted=False)
    assert 'cannot be verified' in site.load(file).errors()
    assert site.tokens() == []


@pytest.mark.parametrize(('file', 'name'), VERIFIED.items())
def test_a_renewed_ca_is_picked_up_without_a_restart(site, file, name):
    site.certify(name)
    site.server.serve(page(), Connection='close')
    assert site.load(file).errors() == ''
    site.certify(name)
    assert site.errors() == ''


@pytest.mark.parametrize('persist', [True, False])
def test_a_ca_that_is_mounted_late_is_picked_up(site, persist):
    site.load('openshift/values-verified.yaml', persist_connections=persist)
    assert site.errors()
    site.certify(RED_HAT)
    assert site.errors() == ''


@pytest.mark.parametrize(
    'file', ['helm/cluster-check.yaml', 'helm/endpoints-check.yaml', 'operator/cluster-check.yaml']
)
def test_the_values_mount_the_files_that_the_configurations_name(file):
    [values] = manifests(file)
    if 'spec' in values:
        values = values['spec']['override']
    pod = values.get('clusterChecksRunner') or values['agents']
    container = pod.get('containers', {}).get('agent', pod)
    volumes = {volume['name']: volume for volume in pod['volumes']}
    mounted = {mount['mountPath']: volumes[mount['name']] for mount in container['volumeMounts']}
    [secret] = (raw['metadata']['name'] for raw in manifests('metrics-token.yaml') if raw['kind'] == 'Secret')
    assert mounted['/etc/kueue-check/token']['secret']['secretName'] == secret
    assert 'configMap' in mounted['/etc/kueue-check/ca']


@pytest.mark.parametrize(
    'file', sorted(path.name for path in (DEPLOY / 'helm').iterdir() if 'verified' not in path.name)
)
def test_the_chart_is_given_a_plain_version_as_the_images_tag(file):
    [values] = manifests(f'helm/{file}')
    image = (values.get('clusterChecksRunner') or values['agents'])['image']
    assert image['tag'].replace('.', '').isdecimal()
    assert f':{image["tag"]}-{image["tagSuffix"]} ' in (DEPLOY / 'Dockerfile').read_text()
