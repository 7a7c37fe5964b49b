"""Builds the connection pool for a kubeconfig's cluster, with the TLS settings and the proxy that kubectl would use."""

import importlib.util
import ipaddress
import os
import ssl
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from .kubeconfig import Entry, KubeconfigError

# Watches hold a connection each, so this only bounds how many idle ones are kept.
IDLE_CONNECTIONS = 10


def server_of(cluster: Entry) -> str:
    server = cluster.text('server')
    if not server:
        raise KubeconfigError('the cluster has no server')
    server = server if '://' in server else f'http://{server}'
    _check_url(server, 'server', ('http', 'https'))
    return server.rstrip('/')


def is_loopback(server: str) -> bool:
    host = urlsplit(server).hostname or ''
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == 'localhost'


def pool_for(cluster: Entry, certificate_and_key: bytes | None) -> urllib3.PoolManager:
    server = server_of(cluster)
    options: dict[str, Any] = {'maxsize': IDLE_CONNECTIONS}
    insecure = cluster.flag('insecure-skip-tls-verify')
    if server.startswith('https:'):
        options['ssl_context'] = _tls_context(cluster.pem('certificate-authority'), insecure, certificate_and_key)
        options['cert_reqs'] = ssl.CERT_NONE if insecure else ssl.CERT_REQUIRED
        options['server_hostname'] = cluster.text('tls-server-name')
    proxy = cluster.text('proxy-url') or _proxy_from_environment(server)
    pool = _proxy_pool(proxy, options) if proxy else urllib3.PoolManager(**options)
    if insecure:
        _accept_unverified(pool)
    return pool


def _check_url(url: str, what: str, schemes: tuple[str, ...]) -> None:
    try:
        parts = urllib3.util.parse_url(url)
    except ValueError:
        parts = None
    if not (parts and parts.host and parts.scheme in schemes):
        # The URL is not quoted, since a proxy's may hold a password.
        raise KubeconfigError(f'{what} is not a URL that starts with {" or ".join(f"{s}://" for s in schemes)}')


def _tls_context(authority: bytes | None, insecure: bool, certificate_and_key: bytes | None) -> ssl.SSLContext:
    if authority and insecure:
        raise KubeconfigError('the cluster has both a certificate authority and insecure-skip-tls-verify; keep one')
    # Python's default context is stricter than Go from 3.13 on, and refuses the CAs of older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif authority is None:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=authority.decode('ascii', 'ignore'))
        except (ssl.SSLError, ValueError):
            raise KubeconfigError('the certificate authority is not a PEM certificate') from None
    if certificate_and_key:
        _load_client_certificate(context, certificate_and_key)
    return context


def _load_client_certificate(context: ssl.SSLContext, certificate_and_key: bytes) -> None:
    """Python loads a key only from a file, so it is in a private folder for the length of this call."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, 'client.pem')
            file.write_bytes(certificate_and_key)
            context.load_cert_chain(file, password='')  # Without a password, OpenSSL would prompt for one.
    except ssl.SSLError:
        raise KubeconfigError('the client certificate and key are not a matching, unencrypted PEM pair') from None
    except OSError as error:
        raise KubeconfigError(f'the client key needs a temporary file ({error.strerror})') from None


def _proxy_from_environment(server: str) -> str | None:
    variable = f'{urlsplit(server).scheme}_proxy'
    proxy = _either_case(variable)
    if not proxy or is_loopback(server):
        return None
    # Only this rare path needs `requests`, which matches NO_PROXY by suffix, port and CIDR as kubectl does.
    from requests.utils import should_bypass_proxies

    if should_bypass_proxies(server, _either_case('no_proxy').replace('*.', '.')):
        return None
    return proxy if '://' in proxy else f'http://{proxy}'


def _either_case(variable: str) -> str:
    return os.environ.get(variable.upper()) or os.environ.get(variable) or ''


def _proxy_pool(proxy: str, options: dict[str, Any]) -> urllib3.PoolManager:
    _check_url(proxy, 'the proxy', ('http', 'https', 'socks5', 'socks5h'))
    parts = urlsplit(proxy)
    address = parts.netloc.rpartition('@')[2]
    user, password = unquote(parts.username or ''), unquote(parts.password or '')
    if parts.scheme.startswith('socks5'):
        if not importlib.util.find_spec('socks'):
            raise KubeconfigError('a SOCKS proxy needs the Python package pysocks')
        from urllib3.contrib.socks import SOCKSProxyManager

        # kubectl lets the proxy resolve the server's name, which urllib3 does for socks5h only.
        return SOCKSProxyManager(f'socks5h://{address}', user or None, password or None, **options)
    headers = urllib3.make_headers(proxy_basic_auth=f'{user}:{password}') if user else None
    return _HttpProxyManager(
        f'{parts.scheme}://{address}', proxy_headers=headers, proxy_ssl_context=options.get('ssl_context'), **options
    )


class _HttpProxyManager(urllib3.ProxyManager):
    """An HTTP proxy's pool that keeps repeated headers apart. Joined, two impersonated groups would read as one."""

    def _set_proxy_headers(self, url: str, headers: Any = None) -> Any:
        kept = urllib3.HTTPHeaderDict(headers)
        kept.setdefault('Host', urllib3.util.parse_url(url).netloc or '')
        return kept


def _accept_unverified(pool: urllib3.PoolManager) -> None:
    """Keeps urllib3 from warning of what the kubeconfig asks for. A warning filter would affect other checks too."""
    https: Any = pool.pool_classes_by_scheme['https']

    class Connection(https.ConnectionCls):
        def connect(self) -> None:
            super().connect()
            self.is_verified = True

    quiet = type(https.__name__, (https,), {'ConnectionCls': Connection})
    pool.pool_classes_by_scheme = {**pool.pool_classes_by_scheme, 'https': quiet}
