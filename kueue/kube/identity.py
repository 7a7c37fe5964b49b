"""Turns a kubeconfig's user into what the API server is shown: a token or certificate, and whom to impersonate."""

import base64
import contextlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..text import printable, shorten
from .kubeconfig import Entry, KubeconfigError, read_file

PLUGIN_SECONDS = 120
# A credential is renewed this long before it expires, so that it is still good when the request arrives.
EXPIRY_MARGIN_SECONDS = 10
_PLUGIN_GROUP = 'client.authentication.k8s.io'


@dataclass
class Identity:
    """One user's credentials. Any thread may ask for the header; a new token replaces the old in one assignment."""

    token: str | None = field(default=None, repr=False)
    token_file: Path | None = None
    basic: str | None = field(default=None, repr=False)
    certificate_and_key: bytes | None = field(default=None, repr=False)
    expires_at: float | None = None

    def authorization(self) -> str | None:
        """Returns the Authorization header. A token file is read each time, since its content rotates."""
        if self.token_file:
            # While the file is being replaced, the last token is the best there is.
            with contextlib.suppress(KubeconfigError):
                self.token = _read_token(self.token_file)
        if self.token:
            return f'Bearer {self.token}'
        return f'Basic {self.basic}' if self.basic else None


def identity_of(user: Entry, cluster: Entry) -> Identity:
    """As in kubectl, a plugin runs only for a user that has no token, password or certificate."""
    identity = Identity(_checked_token(user.text('token')), user.path('tokenFile'))
    if identity.token_file and not identity.token:
        identity.token = _read_token(identity.token_file)
    if user.text('username') or user.text('password'):
        if identity.token:
            raise KubeconfigError('the user has both a token and a password')
        pair = f'{user.text("username") or ""}:{user.text("password") or ""}'
        identity.basic = base64.b64encode(pair.encode()).decode()
    identity.certificate_and_key = _join_pair(user.pem('client-certificate'), user.pem('client-key'))

    provider, plugin = user.section('auth-provider'), user.section('exec')
    if provider.fields and not (identity.token or identity.basic):
        identity.token, identity.expires_at = _provider_token(provider)
    if plugin.fields and not (identity.token or identity.basic or identity.certificate_and_key):
        return _run_plugin(plugin, cluster)
    return identity


def impersonation_headers(user: Entry) -> list[tuple[str, str]]:
    """Returns the headers for `as` and its companions. A name occurs once for each of its values."""
    name, uid, extra = user.text('as'), user.text('as-uid'), user.section('as-user-extra')
    headers = [('Impersonate-Uid', uid)] if uid else []
    headers += [('Impersonate-Group', group) for group in user.texts('as-groups')]
    for key in extra.fields:
        headers += [(f'Impersonate-Extra-{quote(str(key), safe="")}', value) for value in extra.texts(key)]
    if not name:
        if headers:
            raise KubeconfigError('as-uid, as-groups and as-user-extra need the user to be named in as')
        return []
    headers.insert(0, ('Impersonate-User', name))
    if not all(value.isprintable() for _, value in headers):
        raise KubeconfigError('a name to impersonate has a control character')
    # Python sends a header as Latin-1, and the API server reads it as UTF-8.
    return [(header, value.encode().decode('latin-1')) for header, value in headers]


def _read_token(path: Path) -> str:
    token = _checked_token(read_file(path).decode('utf-8-sig', 'replace'))
    if not token:
        raise KubeconfigError(f'{path} holds no token')
    return token


def _checked_token(token: str | None) -> str | None:
    token = (token or '').strip()
    if not (token.isascii() and token.isprintable()):
        raise KubeconfigError('the token is not one line of ASCII text')
    return token or None


def _join_pair(certificate: bytes | None, key: bytes | None) -> bytes | None:
    if certificate and not key:
        raise KubeconfigError('the client certificate has no key')
    return certificate + b'\n' + key if certificate and key else None


def _provider_token(provider: Entry) -> tuple[str, float]:
    """Returns the token that kubectl last saved for an OIDC provider, and when it expires.

    Refreshing is left to kubectl. It uses up the refresh token, and the new one has to be written to the kubeconfig.
    """
    if (name := provider.text('name')) != 'oidc':
        raise KubeconfigError(f'kubectl no longer has the auth-provider {name}; use its exec plugin')
    token = _checked_token(provider.section('config').text('id-token')) or ''
    try:
        expires_at = float(json.loads(base64.urlsafe_b64decode(token.split('.')[1] + '=='))['exp'])
    except (IndexError, KeyError, TypeError, ValueError):
        expires_at = 0
    if expires_at <= time.time():
        raise KubeconfigError('its OIDC id-token is missing or has expired; any kubectl command renews it')
    return token, expires_at


def _run_plugin(plugin: Entry, cluster: Entry) -> Identity:
    command, version = plugin.text('command'), plugin.text('apiVersion')
    if not (command and version):
        raise KubeconfigError('exec needs a command and an apiVersion')
    mode = plugin.text('interactiveMode')
    interactive = mode != 'Never' and _is_terminal(sys.stdin)
    if mode == 'Always' and not interactive:
        raise KubeconfigError(f'the plugin {command} needs a terminal')
    spec: dict[str, Any] = {'interactive': interactive}
    if plugin.flag('provideClusterInfo'):
        spec['cluster'] = _cluster_info(cluster)
    environment = os.environ | {each.text('name') or '': each.text('value') or '' for each in plugin.sections('env')}
    environment['KUBERNETES_EXEC_INFO'] = json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'spec': spec})
    try:
        done = subprocess.run(
            [plugin.folder / command if os.path.dirname(command) else command, *plugin.texts('args')],
            env=environment,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if _is_terminal(sys.stderr) else subprocess.PIPE,
            timeout=None if interactive else PLUGIN_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise KubeconfigError(f'the plugin {command} did not finish in {PLUGIN_SECONDS} seconds') from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else 'its args or env are not valid'
        hint = _one_line(plugin.text('installHint') or '')
        raise KubeconfigError(f'the plugin {command} cannot be run ({reason}). {hint}'.strip()) from None
    if done.returncode:
        said = _one_line((done.stderr or b'').decode(errors='replace'))
        raise KubeconfigError(f'the plugin {command} ended with status {done.returncode}. {said}'.strip())
    return _plugin_identity(done.stdout, command, version)


def _plugin_identity(output: bytes, command: str, version: str) -> Identity:
    try:
        reply = json.loads(output)
        status = Entry(reply['status'], Path())
        certificate, key = (status.text(name) or '' for name in ('clientCertificateData', 'clientKeyData'))
        identity = Identity(_checked_token(status.text('token')))
        identity.certificate_and_key = _join_pair(certificate.encode(), key.encode())
        if expiry := status.text('expirationTimestamp'):
            identity.expires_at = datetime.fromisoformat(expiry).timestamp() - EXPIRY_MARGIN_SECONDS
        if reply['apiVersion'] == version and (identity.token or identity.certificate_and_key):
            return identity
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    raise KubeconfigError(f'the plugin {command} did not print an ExecCredential of {version}')


def _cluster_info(cluster: Entry) -> dict[str, Any]:
    shared = ('server', 'tls-server-name', 'insecure-skip-tls-verify', 'proxy-url', 'disable-compression')
    info = {key: cluster.fields[key] for key in shared if cluster.fields.get(key)}
    if authority := cluster.pem('certificate-authority'):
        info['certificate-authority-data'] = base64.b64encode(authority).decode()
    for extension in cluster.sections('extensions'):
        if extension.text('name') == f'{_PLUGIN_GROUP}/exec':
            info['config'] = extension.fields.get('extension')
    return info


def _is_terminal(stream: Any) -> bool:
    return bool(stream and stream.isatty())


def _one_line(text: str) -> str:
    return shorten(printable(text).strip(), 300)
