"""Instant queries."""

from pathlib import Path
from urllib.parse import urlsplit

import orjson
import requests

from ..problem import Problem
from ..text import shorten

TIMEOUT = (5, 120)  # to connect, and Prometheus's own limit for a query
_CREDENTIALS = 'Pass a token that may query it with --prometheus-token-file.'
_ADDRESS = 'Set --prometheus-url to the address that serves /api/v1/query, without that path.'


class Prometheus:
    def __init__(self, url: str, token_file: str | None = None, ca_file: str | None = None) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ('http', 'https') and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise Problem('--prometheus-url is not an http or https URL', 'Write it like http://prometheus:9090.')
        self._url = parts._replace(path=parts.path.rstrip('/') + '/api/v1/query').geturl()
        self._token_file, self._ca_file = token_file, ca_file
        # A password or a query string stays out of messages.
        self.name = f'Prometheus at {parts.scheme}://{parts.netloc.rpartition("@")[2]}{parts.path}'

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        response = self._get(expression)
        status = response.status_code
        if status in (401, 403):
            raise Problem(f'{self.name} answered {status}', _CREDENTIALS)
        try:
            reply = orjson.loads(response.content)
            if reply['status'] != 'success':
                cause = f'{self.name} failed a query: {shorten(str(reply["error"]), 300)}'
                raise Problem(cause, 'Check its log, and its limits on the size and time of a query.')
            return [(series['metric'], float(series['value'][1])) for series in reply['data']['result']]
        except (ValueError, LookupError, TypeError):
            raise Problem(f'{self.name} answered {status} with no query result', _ADDRESS) from None

    def _get(self, expression: str) -> requests.Response:
        try:
            return requests.get(  # SKIP_HTTP_VALIDATION: a command, with no check to lend its wrapper
                self._url,
                params={'query': expression},
                auth=self._authorize if self._token_file else None,
                verify=self._ca_file or True,
                timeout=TIMEOUT,
                allow_redirects=False,
            )
        except requests.exceptions.SSLError:
            remedy = "Pass its certificate authority with --prometheus-ca-file, and check the URL's scheme and host."
            raise Problem(f'TLS with {self.name} failed', remedy) from None
        except (requests.RequestException, ValueError) as error:  # the second is for a host that is no name
            cause = 'did not answer in time' if isinstance(error, requests.Timeout) else 'is unreachable'
            raise Problem(f'{self.name} {cause}', 'Check --prometheus-url, and that Prometheus is up.') from None
        except OSError as error:
            raise Problem(f'Cannot read a file for {self.name}: {error}', 'Check the token and CA paths.') from None

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        token = Path(self._token_file or '').read_text('latin-1').strip()  # each time, since it may be rotated
        if not (token and token.isascii() and token.isprintable()):
            raise Problem(f'{self._token_file} does not hold a token', 'It needs the token alone, on one line.')
        request.headers['Authorization'] = f'Bearer {token}'
        return request
