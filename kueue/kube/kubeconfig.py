"""Loads a kubeconfig with the `kubernetes` package, and corrects what that does otherwise than kubectl.

Left to itself the package drops impersonation, ignores `proxy-url` in older versions, takes any text for true, and
carries on anonymously when a plugin fails. Importing this module imports that package, which takes half a second.
"""

import base64
import importlib.util
import ipaddress
import os
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from kubernetes.client import Configuration
from kubernetes.config import ConfigException, incluster_config
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import ConfigNode, KubeConfigLoader, KubeConfigMerger
from requests.utils import should_bypass_proxies
from urllib3.util import Url, make_headers, parse_url

from ..text import printable, shorten

# A plugin's credential is renewed this long before it expires, so that it is still good when the request arrives.
EXPIRY_MARGIN_SECONDS = 10
_INSECURE = 'insecure-skip-tls-verify'
_PATH_FIELDS = ('certificate-authority', 'client-certificate', 'client-key', 'tokenFile')
_CREDENTIAL_FIELDS = {'token', 'tokenFile', 'username', 'client-certificate', 'client-certificate-data'}

Fields = dict[str, Any]


class _Configuration(Configuration):
    """The package's settings, without the `debug` setter that changes the level of urllib3's shared logger."""

    debug = False


@dataclass
class Context:
    """A loaded context: the package's own Configuration, and the settings for which that has no place."""

    configuration: Any
    namespace: str | None = None
    impersonation: list[tuple[str, str]] = field(default_factory=list)
    token_file: Path | None = None
    expires_at: float | None = None
    compresses: bool = True


def load_service_account(folder: Path) -> Context:
    configuration = _Configuration()
    incluster_config.InClusterConfigLoader(str(folder / 'token'), str(folder / 'ca.crt')).load_and_set(configuration)
    _set_proxy(configuration, None)
    namespace = folder / 'namespace'
    return Context(configuration, namespace.read_text().strip() if namespace.exists() else None)


def load_dict(kubeconfig: object) -> Context:
    return _load(ConfigNode('kube_config_dict', kubeconfig), None)


def load_files(paths: str, context_name: str | None) -> Context:
    """Merges a list of files such as KUBECONFIG. As in kubectl, those that are absent or empty are left out."""
    names = [name for name in paths.split(os.pathsep) if not (os.path.isfile(name) and os.path.getsize(name) == 0)]
    files = KubeConfigMerger(os.pathsep.join(names))
    if files.config is None:
        raise ConfigException('there is no such file, or it is empty')
    # kubectl goes by the first file that names a context, and the package by the last.
    current = next(filter(None, (file.get('current-context') for file in files.config_files.values())), None)
    return _load(files.config, context_name or current)


def _load(config: Any, context_name: str | None) -> Context:
    context_name = context_name or config.safe_get('current-context')
    if not context_name:
        raise ConfigException('it has no current-context')
    chosen = _entry(config, 'context', context_name)
    if not chosen:
        raise ConfigException(f'it has no context named {context_name}')
    cluster, user = _entry(config, 'cluster', chosen.get('cluster')), _entry(config, 'user', chosen.get('user'))
    server = _correct_cluster(cluster)
    context = Context(_Configuration(), chosen.get('namespace'), _impersonation_headers(user))
    context.compresses = not _is_true(cluster.get('disable-compression'))

    # kubectl sends no credentials over plain HTTP. They still go to this machine, where no network carries them.
    if server.scheme == 'http' and (not _is_loopback(server) or 'proxy-url' in cluster):
        user = {}
    _correct_user(user, cluster, context)
    corrected = {
        'contexts': [{'name': 'chosen', 'context': {'cluster': 'chosen', 'user': 'chosen'}}],
        'clusters': [{'name': 'chosen', 'cluster': {key: cluster[key] for key in cluster.keys() - {'proxy-url'}}}],
        'users': [{'name': 'chosen', 'user': user}],
    }
    KubeConfigLoader(corrected, 'chosen').load_and_set(context.configuration)
    _set_proxy(context.configuration, cluster.get('proxy-url'))

    names = [name for name, _ in context.impersonation]
    if server.scheme == 'http' and context.configuration.proxy and len(set(names)) < len(names):
        raise ConfigException('several groups or extra values can be impersonated through a proxy only over HTTPS')
    return context


def _entry(config: Any, kind: str, name: str | None) -> Fields:
    """Returns a copy of the fields that a cluster, user or context sets, with paths resolved beside its own file."""
    node = config[f'{kind}s'].get_with_name(name, safe=True) if config.safe_get(f'{kind}s') else None
    if node is None:
        return {}
    fields = {key: value for key, value in (node.safe_get(kind) or {}).items() if value not in (None, '')}
    folder = os.path.abspath(os.path.dirname(node.path or ''))
    fields |= {key: os.path.join(folder, fields[key]) for key in _PATH_FIELDS if key in fields}
    if os.path.dirname(command := fields.get('exec', {}).get('command', '')):
        fields['exec'] = fields['exec'] | {'command': os.path.join(folder, command)}
    return fields


def _correct_cluster(cluster: Fields) -> Url:
    if 'server' not in cluster:
        raise ConfigException("the context's cluster is missing or has no server")
    server = _url(cluster['server'], 'server', ('http', 'https'))
    cluster['server'] = server.url
    # The package takes any text for true, so that a quoted "false" would turn verification off.
    cluster[_INSECURE] = _is_true(cluster.get(_INSECURE))
    if cluster[_INSECURE] and cluster.keys() & {'certificate-authority', 'certificate-authority-data'}:
        raise ConfigException(f'the cluster has both a certificate authority and {_INSECURE}; keep one')
    return server


def _correct_user(user: Fields, cluster: Fields, context: Context) -> None:
    if 'auth-provider' in user and (provider := user['auth-provider'].get('name')) not in ('oidc', 'gcp'):
        raise ConfigException(f'the auth-provider {provider} is not supported; use its exec plugin')
    if 'password' in user and user.keys() & {'token', 'tokenFile'}:
        raise ConfigException('the user has both a token and a password')
    if 'tokenFile' in user:
        context.token_file = Path(user['tokenFile'])
    # As in kubectl, a plugin runs only for a user who has no other credentials.
    if (plugin := user.pop('exec', None)) and not user.keys() & _CREDENTIAL_FIELDS:
        status = _run_plugin(plugin, cluster)
        if status.get('token'):
            user['token'] = status['token']
        for key, printed in (
            ('client-certificate-data', 'clientCertificateData'),
            ('client-key-data', 'clientKeyData'),
        ):
            if status.get(printed):
                user[key] = base64.b64encode(status[printed].encode())
        if expiry := status.get('expirationTimestamp'):
            context.expires_at = datetime.fromisoformat(expiry).timestamp() - EXPIRY_MARGIN_SECONDS


def _run_plugin(plugin: Fields, cluster: Fields) -> Fields:
    """Runs the package's own ExecProvider here, because its loader would only log a failure."""
    name = f'the plugin {plugin.get("command")}'
    try:
        status: Fields = ExecProvider(ConfigNode('exec', plugin), None, ConfigNode('cluster', cluster)).run()
    except OSError as error:
        raise ConfigException(f'{name} cannot be run ({error.strerror}). {plugin.get("installHint") or ""}') from None
    except ConfigException as error:
        raise ConfigException(f'{name} failed. {shorten(printable(str(error)), 400)}') from None
    if not (status and (status.get('token') or (status.get('clientCertificateData') and status.get('clientKeyData')))):
        raise ConfigException(f'{name} gave neither a token nor a certificate with its key')
    return status


def _impersonation_headers(user: Fields) -> list[tuple[str, str]]:
    """Returns the headers for `as` and its companions. A name occurs once for each of its values."""
    lists = {'Impersonate-Group': user.get('as-groups', [])}
    for key, values in user.get('as-user-extra', {}).items():
        lists[f'Impersonate-Extra-{quote(key, safe="")}'] = values
    if not all(isinstance(values, list) for values in lists.values()):
        raise ConfigException('as-groups and each value of as-user-extra must be a list')
    single = {'Impersonate-User': 'as', 'Impersonate-Uid': 'as-uid'}
    headers = [(name, str(user[key])) for name, key in single.items() if key in user]
    headers += [(name, str(value)) for name, values in lists.items() for value in values]
    if headers and 'as' not in user:
        raise ConfigException('as-uid, as-groups and as-user-extra need the user to be named in as')
    if not all(value.isprintable() for _, value in headers):
        raise ConfigException('a name to impersonate has a control character')
    # Python sends a header as Latin-1, and the API server reads it as UTF-8.
    return [(name, value.encode().decode('latin-1')) for name, value in headers]


def _set_proxy(configuration: Any, proxy_url: str | None) -> None:
    """Chooses `proxy-url` whatever NO_PROXY says, and else the environment's proxy for the server's scheme."""
    proxy_url = proxy_url or _proxy_from_environment(parse_url(configuration.host))
    configuration.proxy = configuration.no_proxy = None
    if not proxy_url:
        return
    proxy = _url(proxy_url, 'the proxy', ('http', 'https', 'socks5', 'socks5h'))
    if proxy.scheme in ('socks5', 'socks5h'):
        if not importlib.util.find_spec('socks'):
            raise ConfigException('a SOCKS proxy needs the Python package pysocks')
        # kubectl lets the proxy resolve the server's name, which urllib3 does for socks5h only.
        configuration.proxy = proxy._replace(scheme='socks5h').url
    else:
        configuration.proxy = proxy._replace(auth=None).url
        configuration.proxy_headers = make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))


def _proxy_from_environment(server: Url) -> str | None:
    proxy = _variable(f'{server.scheme}_proxy')
    # requests reads `.example.com` as kubectl reads `*.example.com`.
    if not proxy or _is_loopback(server) or should_bypass_proxies(server.url, _variable('no_proxy').replace('*.', '.')):
        return None
    return proxy


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name) or ''


def _url(text: str, what: str, schemes: tuple[str, ...]) -> Url:
    try:
        url = parse_url(text if '://' in text else f'http://{text}')
    except ValueError:
        url = Url()
    if not (url.host and url.scheme in schemes):
        # The URL is not quoted, since a proxy's may hold a password.
        raise ConfigException(f'{what} is not a URL that starts with {" or ".join(f"{s}://" for s in schemes)}')
    return url


def _is_loopback(server: Url) -> bool:
    try:
        return ipaddress.ip_address((server.host or '').strip('[]')).is_loopback
    except ValueError:
        return server.host == 'localhost'


def _is_true(value: object) -> bool:
    return str(value).lower() == 'true'
