"""The ways in which a call to the API server fails, each with its remedy."""

import re
from typing import Any

from urllib3 import exceptions

from ..problem import Problem, as_problem
from ..text import printable, shorten

_REMEDIES = {
    401: 'The token is wrong or has expired: check the service account or the kubeconfig.',
    403: 'Grant it with a role from assets/deploy.',
    404: 'Check that this is the right cluster and that the resource is installed there.',
    429: 'The API server is shedding load; if this lasts, review its priority and fairness settings.',
}
_MAX_MESSAGE_LENGTH = 400
_TOO_OLD = re.compile(r'too old resource version: \d+ \((\d+)\)')
_SERVER_REMEDY = "Check the API server's health, and Kueue's pod if the message names a conversion webhook."


class ApiError(Problem):
    """A failed call to the API server.

    `code` is the HTTP status, or 0 when no usable reply came. `status` is the server's Status object, and
    `retry_after` is the number of seconds to wait before the next call.
    """

    def __init__(
        self, cause: str, remedy: str, code: int = 0, status: dict[str, Any] | None = None, retry_after: float = 0
    ) -> None:
        super().__init__(cause, remedy)
        self.code, self.status, self.retry_after = code, status or {}, retry_after


def refused(what: str, code: int, status: dict[str, Any], retry_after: str = '') -> ApiError:
    message = shorten(printable(str(status.get('message') or '')), _MAX_MESSAGE_LENGTH)
    return ApiError(
        f'The Kubernetes API answered {code} to {what}' + (f': {message}' if message else ''),
        _REMEDIES.get(code, _SERVER_REMEDY),
        code,
        status,
        retry_after_seconds(retry_after) or 0,
    )


def oldest_watchable_version(error: ApiError) -> str | None:
    """Returns the version from which a watch would still work, if the server named it in refusing an older one."""
    named = _TOO_OLD.search(str(error.status.get('message')))
    return named[1] if named else None


def retry_after_seconds(header: str) -> float | None:
    """Reads a Retry-After header. The API server only ever gives it as a number of seconds."""
    return float(header) if header.isdecimal() else None


def unreachable(server: str, what: str, error: Exception) -> ApiError:
    if isinstance(error, exceptions.SSLError):
        return ApiError(
            f'TLS with the Kubernetes API at {server} failed: {error}',
            "Check the kubeconfig's server name and certificate authority.",
        )
    if isinstance(error, exceptions.ProxyError):
        return ApiError(
            f'Cannot reach the Kubernetes API at {server} through the proxy: {error.original_error}',
            "Check the kubeconfig's proxy-url, or HTTPS_PROXY and NO_PROXY.",
        )
    if isinstance(error, exceptions.NewConnectionError):
        cause = f'Cannot connect to the Kubernetes API at {server}: {error.__cause__}'
    elif isinstance(error, exceptions.TimeoutError | TimeoutError):
        cause = f'The Kubernetes API at {server} did not answer {what} in time'
    else:
        cause = f'The reply of the Kubernetes API at {server} to {what} was cut short or is not JSON'
    return ApiError(cause, 'Check the address, any proxy or NetworkPolicy on the way, and that the API server is up.')


def problem_to_keep(error: Exception) -> Problem:
    """Returns an error as a Problem that may be stored.

    An exception refers to the frames that it passed through and to the errors before it, and so to the whole reply
    that was being read. This one refers to nothing.
    """
    problem = as_problem(error)
    problem.__traceback__ = problem.__context__ = problem.__cause__ = None
    return problem
