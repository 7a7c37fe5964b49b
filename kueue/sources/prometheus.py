"""Instant queries against Prometheus, or against a service with its API, such as Thanos or Mimir."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import orjson
import requests

from ..problem import Problem
from ..text import printable, shorten

_TIMEOUT = (5, 120)  # Seconds to connect, and Prometheus's own default limit for a query.
_LONGEST_ERROR_TEXT = 300
_LONGEST_FILE = 1 << 16  # Servers refuse headers long before this size.
_HEADER = re.compile(r"([-!#$%&'*+.^_`|~0-9A-Za-z]+)[ \t]*[:=][ \t]*([!-~][ -~]*)")
_CREDENTIALS_REMEDY = (
    'Pass a token that may query it with --prometheus-token-file. '
    "Mimir and Thanos may also want a tenant, as in --prometheus-header 'X-Scope-OrgID: TENANT'."
)
_ADDRESS_REMEDY = 'Set --prometheus-url to the address that serves /api/v1/query, without that path.'
_QUERY_REMEDY = 'Check its log, and its limits on the size and time of a query.'


class Sample(NamedTuple):
    """One series of a query's result, with its current value."""

    labels: dict[str, str]
    value: float


class Prometheus:
    """A client for the query API. It reads the token and header files for each query, since they may be rotated.

    No message holds a token, a value from a header file, or the URL's password or query string.
    """

    def __init__(
        self,
        url: str,
        token_file: str | None = None,
        ca_file: str | None = None,
        headers: Sequence[str] = (),
        header_files: Sequence[str] = (),
    ) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ('http', 'https') and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise Problem('--prometheus-url is not an http or https URL', 'Write it like http://prometheus:9090.')
        self._url = parts._replace(path=parts.path.rstrip('/') + '/api/v1/query').geturl()
        self._token_file, self._ca_file, self._header_files = token_file, ca_file, header_files
        self._headers = dict(_parse_header(header, 'A --prometheus-header') for header in headers)
        self._url_secrets = (parts.password or '', parts.query)
        self.name = f'Prometheus at {parts.scheme}://{parts.netloc.rpartition("@")[2]}{parts.path}'

    def query(self, expression: str) -> list[Sample]:
        secret_headers = self._read_secret_headers()
        response = self._get(expression, self._headers | secret_headers)
        try:
            reply = orjson.loads(response.content)
            if reply['status'] == 'success':
                return [Sample(series['metric'], float(series['value'][1])) for series in reply['data']['result']]
            text, remedy = str(reply['error']), _QUERY_REMEDY
            failure = 'failed a query'
        except (ValueError, LookupError, TypeError):
            text, remedy = response.text, _ADDRESS_REMEDY
            failure = f'answered {response.status_code} with no query result'
        if response.status_code in (401, 403):
            failure, remedy = f'answered {response.status_code}', _CREDENTIALS_REMEDY
        # A proxy may quote the request in its refusal, whole or in part.
        sent = (str(response.request.headers.get('Authorization', '')), *secret_headers.values())
        secrets = (*self._url_secrets, *(part for value in sent for part in _secret_parts(value)))
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, '[hidden]')
        text = shorten(printable(text).strip(), _LONGEST_ERROR_TEXT)
        raise Problem(f'{self.name} {failure}' + (f': {text}' if text else ''), remedy)

    def _get(self, expression: str, headers: dict[str, str]) -> requests.Response:
        authorized = any(name.lower() == 'authorization' for name in headers)
        try:
            return requests.get(  # SKIP_HTTP_VALIDATION: this is a command, with no check to lend its wrapper.
                self._url,
                params={'query': expression},
                headers=headers,
                # Without an `auth` of its own, requests would replace the header with credentials from ~/.netrc.
                auth=(lambda request: request) if authorized else None,
                verify=self._ca_file or True,
                timeout=_TIMEOUT,
                allow_redirects=False,
            )
        except requests.exceptions.SSLError:
            remedy = "Pass its certificate authority with --prometheus-ca-file, and check the URL's scheme and host."
            raise Problem(f'TLS with {self.name} failed', remedy) from None
        except (requests.RequestException, ValueError) as error:  # A host that is no valid name gives a ValueError.
            cause = 'did not answer in time' if isinstance(error, requests.Timeout) else 'is unreachable'
            raise Problem(f'{self.name} {cause}', 'Check --prometheus-url, and that Prometheus is up.') from None
        except OSError as error:
            raise Problem(f'Cannot read a file for {self.name}: {error}', 'Check --prometheus-ca-file.') from None

    def _read_secret_headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        for path in self._header_files:
            lines = [(number, line.strip()) for number, line in enumerate(_read_file(path).splitlines(), 1)]
            wanted = [(number, line) for number, line in lines if line and not line.startswith('#')]
            if not wanted:
                raise Problem(f'{path} holds no header', 'Write one header a line, as in X-Scope-OrgID: team-a.')
            headers.update(_parse_header(line, f'Line {number} of {path}') for number, line in wanted)
        if self._token_file:
            token = _read_file(self._token_file).strip()
            if not (token and token.isascii() and token.isprintable()):
                raise Problem(f'{self._token_file} does not hold a token', 'It needs the token alone, on one line.')
            headers['Authorization'] = f'Bearer {token}'
        return headers


def _secret_parts(value: str) -> list[str]:
    """What a server may quote of a header's value: its words after any scheme, and the value of each name=value."""
    words = re.split(r'[\s;,]+', re.sub(r'(?i)^(bearer|basic) +', '', value))
    return [*words, *(word.partition('=')[2].strip('="') for word in words)]


def _read_file(path: str) -> str:
    try:
        with Path(path).open(encoding='utf-8-sig') as file:
            text = file.read(_LONGEST_FILE + 1)
    except OSError as error:
        raise Problem(f'Cannot read {path}: {error.strerror}', 'Check the path and its permissions.') from None
    except UnicodeError:
        raise Problem(f'{path} is not UTF-8 text', 'Save it as UTF-8.') from None
    if len(text) > _LONGEST_FILE:
        raise Problem(f'{path} is larger than {_LONGEST_FILE >> 10} KiB', 'Check that it is the right file.')
    return text


def _parse_header(text: str, origin: str) -> tuple[str, str]:
    """Splits `Name: value`. The error names only the text's origin, because the text may be a secret."""
    if not (match := _HEADER.fullmatch(text.strip())):
        raise Problem(f'{origin} is not a header', 'Write a name and a value in ASCII, as in X-Scope-OrgID: team-a.')
    return match[1], match[2]
