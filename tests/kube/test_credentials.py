"""A kubeconfig means what it means to kubectl: each field is honoured, or refused with a reason."""

import base64
import contextlib
import json
import os
import select
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3
import yaml
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.problem import Problem

from ..servers.certificates import write_certificates

# Only a name: the tests that use it send nothing, or send to a proxy on loopback.
REMOTE = 'api.example.test'
EXEC_VERSION = 'client.authentication.k8s.io/v1'


def kubeconfig(name='a', user=None, **cluster):
    return {
        'current-context': name,
        'contexts': [{'name': name, 'context': {'cluster': name, 'user': name}}],
        'clusters': [{'name': name, 'cluster': {'server': f'https://127.0.0.1:1/{name}', **cluster}}],
        'users': [{'name': name, 'user': {'token': f'token-{name}'} if user is None else user}],
    }


def saved(path, config, **options):
    path.write_text(yaml.safe_dump(config), **options)
    return str(path)


def login(user=None, **cluster):
    return credentials.from_dict(kubeconfig(user=user, **cluster)).login()


def authorization(session):
    return session.headers({}).get('Authorization')


def get(session):
    url = f'{session.server}/version'
    with contextlib.closing(session.pool.urlopen('GET', url, headers=session.headers({}), retries=False)) as reply:
        session.pool.clear()
        return reply.status


def encoded(content):
    return base64.b64encode(content).decode()


def relay(one, other):
    with other, contextlib.suppress(OSError):
        while True:
            for ready in select.select([one, other], [], [])[0]:
                if not (data := ready.recv(1 << 16)):
                    return
                (other if ready is one else one).sendall(data)


class Recorder(BaseHTTPRequestHandler):
    """Answers every GET. As a proxy, it tunnels only to the port that the test chose."""

    def do_GET(self):
        self.server.requests.append(self)
        self.send_response(200)
        self.end_headers()

    def do_CONNECT(self):
        self.do_GET()
        relay(self.connection, socket.create_connection(('127.0.0.1', self.server.target_port)))

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def start(tls=None, target=None):
            server = stack.enter_context(ThreadingHTTPServer(('127.0.0.1', 0), Recorder))
            server.requests, server.target_port = [], target and target.server_port
            server.address = f'127.0.0.1:{server.server_port}'
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def secure(serve, tmp_path):
    """A server whose certificate names 127.0.0.1 only. Its `cluster` has the fields that reach and trust it."""
    ca, certificate, key = write_certificates(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    tls.load_verify_locations(ca)
    server = serve(tls=tls)
    server.tls, server.certificate, server.key = tls, certificate, key
    server.cluster = {'server': f'https://{server.address}', 'certificate-authority-data': encoded(ca.read_bytes())}
    return server


@pytest.mark.parametrize('value', [False, 'false', 'False', 'no', None])
def test_only_true_turns_verification_off(secure, value):
    with pytest.raises(urllib3.exceptions.SSLError):
        get(login(server=secure.cluster['server'], **{'insecure-skip-tls-verify': value}))
    assert secure.requests == []


@pytest.mark.parametrize('value', [True, 'true'])
@pytest.mark.filterwarnings('ignore:Unverified HTTPS request')
def test_verification_is_off_when_asked_for(secure, value):
    assert get(login(server=secure.cluster['server'], **{'insecure-skip-tls-verify': value})) == 200


def test_tls_server_name_is_the_name_that_is_verified(secure):
    assert get(login(**secure.cluster)) == 200
    with pytest.raises(urllib3.exceptions.SSLError, match='mismatch'):
        get(login(**secure.cluster, **{'tls-server-name': REMOTE}))


def test_a_client_certificate_is_presented(secure):
    secure.tls.verify_mode = ssl.CERT_REQUIRED
    user = {'client-certificate': str(secure.certificate), 'client-key-data': encoded(secure.key.read_bytes())}
    assert get(login(user, **secure.cluster)) == 200
    with pytest.raises(urllib3.exceptions.HTTPError):
        get(login(**secure.cluster))


def test_proxy_url_tunnels_tls_and_keeps_the_two_credentials_apart(secure, serve, monkeypatch):
    monkeypatch.setenv('NO_PROXY', '*')  # This applies only to the environment's proxy.
    proxy = serve(target=secure)
    fields = {'server': f'https://{REMOTE}', 'tls-server-name': '127.0.0.1'}
    assert get(login(**secure.cluster | fields, **{'proxy-url': f'http://me:p%40ss@{proxy.address}'})) == 200
    [tunnel], [request] = proxy.requests, secure.requests
    assert tunnel.path == f'{REMOTE}:443'
    assert tunnel.headers['Proxy-Authorization'] == f'Basic {encoded(b"me:p@ss")}'
    assert 'Authorization' not in tunnel.headers
    assert request.headers['Authorization'] == 'Bearer token-a'
    assert 'Proxy-Authorization' not in request.headers


def test_plain_http_through_a_proxy_carries_the_impersonation_and_no_token(serve):
    proxy, user = serve(), {'token': 'secret', 'as': 'ana', 'as-groups': ['x']}
    get(login(user, server=f'http://{REMOTE}', **{'proxy-url': f'http://{proxy.address}'}))
    [request] = proxy.requests
    assert request.path == f'http://{REMOTE}/version'
    assert request.headers.get_all('Impersonate-Group') == ['x']
    assert 'Authorization' not in request.headers


@pytest.mark.parametrize(
    ('host', 'no_proxy', 'is_proxied'),
    [
        (REMOTE, 'other.test', True),
        (REMOTE, 'other.test, .example.test', False),
        (REMOTE, '*.example.test', False),
        (REMOTE, '*', False),
        ('192.0.2.7', '192.0.2.0/24', False),
        ('127.0.0.1', 'other.test', False),
    ],
)
def test_the_environments_proxy_applies_as_in_kubectl(monkeypatch, host, no_proxy, is_proxied):
    monkeypatch.setenv('HTTPS_PROXY', '127.0.0.1:1')
    monkeypatch.setenv('NO_PROXY', no_proxy)
    monkeypatch.delenv('no_proxy', raising=False)
    assert isinstance(login(server=f'https://{host}').pool, urllib3.ProxyManager) is is_proxied


def test_a_real_api_server_sees_the_impersonated_user(cluster):
    config = cluster.kubeconfig()
    extra = {'example.com/team': ['a', 'b']}
    config['users'][0]['user'] |= {'as': 'zoë', 'as-uid': '7', 'as-groups': ['x', 'y'], 'as-user-extra': extra}
    session = credentials.from_dict(config).login()
    url = f'{session.server}/apis/authentication.k8s.io/v1/selfsubjectreviews'
    reply = session.pool.request('POST', url, body=b'{}', headers=session.headers({'Content-Type': 'application/json'}))
    assert reply.json()['status']['userInfo'] == {
        'username': 'zoë',
        'uid': '7',
        'groups': ['x', 'y', 'system:authenticated'],
        'extra': extra,
    }


def test_a_token_file_wins_and_is_followed_as_it_rotates(tmp_path):
    file = tmp_path / 'token'
    file.write_text('first\n')
    session = login({'token': 'inline', 'tokenFile': str(file)})
    assert authorization(session) == 'Bearer first'
    file.write_text('second\r\n', encoding='utf-8-sig')
    assert authorization(session) == 'Bearer second'
    file.unlink()
    assert authorization(session) == 'Bearer second'


def test_a_socks_proxy_is_refused_where_python_lacks_its_package(monkeypatch):
    monkeypatch.setitem(sys.modules, 'socks', None)
    with pytest.raises(Problem, match='needs the Python package pysocks'):
        login(**{'proxy-url': 'socks5://127.0.0.1:1'})


def test_a_password_is_sent_as_basic_authentication():
    assert authorization(login({'username': 'ana', 'password': 'pw'})) == f'Basic {encoded(b"ana:pw")}'


def test_disable_compression_stops_asking_for_it():
    asked = {'Accept-Encoding': 'gzip'}
    assert 'Accept-Encoding' in login().headers(asked)
    assert 'Accept-Encoding' not in login(**{'disable-compression': True}).headers(asked)


def plugin(folder, code, **fields):
    script = folder / 'plugin'
    script.write_text(f'#!{sys.executable} -IS\nimport json, os, sys\n{code}\n')
    script.chmod(0o700)
    return {'exec': {'apiVersion': EXEC_VERSION, 'command': str(script), 'interactiveMode': 'Never', **fields}}


def printing(**status):
    return f'print({json.dumps({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status})!r})'


def test_a_plugin_beside_the_file_gets_its_arguments_environment_and_cluster(tmp_path):
    code = (
        'server = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]["cluster"]["server"]\n'
        'token = ",".join([sys.argv[1], os.environ["REGION"], server])\n'
        f'print(json.dumps(dict(apiVersion="{EXEC_VERSION}", kind="ExecCredential", status=dict(token=token))))'
    )
    env = [{'name': 'REGION', 'value': 'north'}]
    user = plugin(tmp_path, code, command='./plugin', args=['get'], env=env, provideClusterInfo=True)
    session = credentials.from_file(saved(tmp_path / 'config', kubeconfig(user=user))).login()
    assert authorization(session) == 'Bearer get,north,https://127.0.0.1:1/a'


@pytest.mark.parametrize(('expiry', 'expired'), [('2000-01-01T00:00:00Z', True), ('2999-01-01T00:00:00Z', False)])
def test_a_plugins_credential_expires(tmp_path, expiry, expired):
    assert login(plugin(tmp_path, printing(token='t', expirationTimestamp=expiry))).expired is expired


def test_a_plugin_may_give_a_certificate(tmp_path, secure):
    secure.tls.verify_mode = ssl.CERT_REQUIRED
    code = printing(clientCertificateData=secure.certificate.read_text(), clientKeyData=secure.key.read_text())
    assert get(login(plugin(tmp_path, code), **secure.cluster)) == 200


@pytest.mark.parametrize(
    ('code', 'fields', 'words'),
    [
        ('sys.exit("log in first")', {}, 'returned 1. log in first'),
        ('print("secret")', {}, 'failed to decode'),
        (printing(), {}, 'neither a token nor'),
        ('', {'command': './absent', 'installHint': 'Install\nit.'}, 'cannot be run .* Install it'),
    ],
)
def test_a_failing_plugin_is_reported_and_not_replaced_by_anonymous_access(tmp_path, code, fields, words):
    with pytest.raises(Problem, match=words) as raised:
        login(plugin(tmp_path, code, **fields))
    assert 'secret' not in str(raised.value)


def oidc(seconds_left):
    claims = base64.urlsafe_b64encode(json.dumps({'exp': time.time() + seconds_left}).encode()).decode().rstrip('=')
    return {'auth-provider': {'name': 'oidc', 'config': {'id-token': f'secret.{claims}.signature'}}}


def test_a_current_oidc_token_is_used():
    assert authorization(login(oidc(3600))).startswith('Bearer secret.')


@pytest.mark.parametrize(
    ('user', 'cluster', 'words'),
    [
        ({'as-groups': ['x']}, {}, 'need the user to be named'),
        ({'as': 'ana', 'as-groups': 'x'}, {}, 'must be a list'),
        ({'as': 'ana\r\nX: y'}, {}, 'control character'),
        ({'token': 'secret\nsecret'}, {}, 'not one line'),
        ({'token': 'secret', 'password': 'secret'}, {}, 'both a token and a password'),
        ({'tokenFile': 'absent'}, {}, 'No such file.*absent'),
        ({'auth-provider': {'name': 'azure'}}, {}, 'use its exec plugin'),
        ({'as': 'a', 'as-groups': ['x', 'y']}, {'server': f'http://{REMOTE}', 'proxy-url': REMOTE}, 'only over HTTPS'),
        ({}, {'server': ''}, 'has no server'),
        ({}, {'server': 'https://[::1'}, 'server is not a URL'),
        ({}, {'proxy-url': 'ftp://me:secret@127.0.0.1'}, 'the proxy is not a URL'),
        ({}, {'certificate-authority-data': 'AAAA', 'insecure-skip-tls-verify': True}, 'keep one'),
    ],
)
def test_what_cannot_be_honoured_is_refused_without_quoting_a_secret(user, cluster, words):
    with pytest.raises(Problem, match=words) as raised:
        login(user, **cluster)
    assert 'secret' not in str(raised.value)


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(tmp_path):
    path = saved(tmp_path / 'config', kubeconfig(), encoding='utf-8-sig', newline='\r\n')
    session = credentials.from_file(path).login()
    assert session.server == 'https://127.0.0.1:1/a'
    assert authorization(session) == 'Bearer token-a'


def test_the_first_file_that_sets_something_wins_and_absent_ones_are_skipped(tmp_path):
    configs = {
        'none': kubeconfig('none') | {'current-context': ''},
        'a': kubeconfig('a'),
        'b': kubeconfig('b'),
        'a-again': kubeconfig('a', server='https://127.0.0.1:2'),
    }
    (tmp_path / 'empty').touch()
    files = [saved(tmp_path / name, config) for name, config in configs.items()]
    paths = os.pathsep.join([str(tmp_path / 'absent'), str(tmp_path / 'empty'), *files])
    assert credentials.from_file(paths).login().server.endswith('/a')
    assert credentials.from_file(paths, 'b').login().server.endswith('/b')
    with pytest.raises(Problem, match='no context named c'):
        credentials.from_file(paths, 'c').login()


def test_a_certificate_path_is_relative_to_its_file(tmp_path, secure):
    config = kubeconfig(server=secure.cluster['server'], **{'certificate-authority': 'ca.crt'})
    assert get(credentials.from_file(saved(tmp_path / 'config', config)).login()) == 200


def test_the_contexts_namespace_is_kept():
    config = kubeconfig()
    assert credentials.from_dict(config).login().namespace is None
    config['contexts'][0]['context']['namespace'] = 'vision'
    assert credentials.from_dict(config).login().namespace == 'vision'


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Problem, match='absent: there is no such file'):
        credentials.from_file(str(tmp_path / 'absent')).login()


@pytest.mark.parametrize(
    ('content', 'words'),
    [
        ('users:\n\t- token: secret\n', 'not valid YAML at line 2'),
        ('secret', 'not a valid kubeconfig'),
        ('current-context: a\ncontexts: secret', 'not a valid kubeconfig'),
        ('users: [{user: {token: secret}}, {user: {token: secret}}]', 'expected key name'),
        ('kind: Config', 'no current-context'),
    ],
)
def test_a_broken_file_is_explained_but_not_quoted(tmp_path, content, words):
    (tmp_path / 'config').write_text(content)
    with pytest.raises(Problem, match=words) as raised:
        credentials.from_file(str(tmp_path / 'config')).login()
    assert 'secret' not in str(raised.value)


def test_a_pod_uses_its_service_account(tmp_path, secure, monkeypatch):
    with pytest.raises(Problem, match='host/port is not set'):
        credentials.in_cluster().login()
    (tmp_path / 'token').write_text('of-the-pod')
    (tmp_path / 'namespace').write_text('datadog')
    monkeypatch.setattr(credentials, 'SERVICE_ACCOUNT', tmp_path)
    monkeypatch.setenv('KUBERNETES_SERVICE_HOST', '127.0.0.1')
    monkeypatch.setenv('KUBERNETES_SERVICE_PORT', str(secure.server_port))
    session = credentials.in_cluster().login()
    assert session.namespace == 'datadog'
    get(session)
    assert secure.requests[0].headers['Authorization'].lower() == 'bearer of-the-pod'
