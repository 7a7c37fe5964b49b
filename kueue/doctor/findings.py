"""The result of testing one link of the set-up."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from http import HTTPStatus

from ..kube.errors import ApiError
from ..problem import Problem, as_problem


class Link(StrEnum):
    """One thing that has to work, under the name that the output and the manual give it."""

    OPTIONS = 'options'
    CONNECT = 'connect'
    TLS = 'tls'
    TOKEN = 'token'
    PAGE = 'page'
    LEADER = 'leader'
    RESOURCES = 'resources'
    SERIES = 'series'
    API = 'api'
    ACCESS = 'access'
    CHECK_LEASE = 'check-lease'
    SERVICE = 'service'
    SERVICE_MONITOR = 'monitor'
    LEADER_LEASE = 'lease'
    VISIBILITY = 'visibility'
    OPERATOR = 'operator'
    NETWORK = 'network'
    OPT_IN = 'opt-in'


class Result(StrEnum):
    """How a test ended. WARN is for something optional that is missing or unsafe, and SKIP for a link not tested."""

    PASS = 'pass'
    WARN = 'warn'
    FAIL = 'fail'
    SKIP = 'skip'


@dataclass(frozen=True)
class Finding:
    """What was found on one link, and what to do about it. The JSON output has an empty `fix` where none is needed."""

    link: Link
    result: Result
    detail: str
    fix: str = ''

    @classmethod
    def of(cls, link: Link, result: Result, problem: Problem) -> 'Finding':
        return cls(link, result, problem.cause, problem.remedy)


def attempt(link: Link, test: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """Runs the test of an optional link. Whatever stops it becomes a finding, so that the other tests go on."""
    try:
        yield from test()
    except Exception as error:
        if isinstance(error, ApiError) and error.code == HTTPStatus.FORBIDDEN:
            kind = error.status.get('details', {}).get('kind', 'it')
            yield Finding(link, Result.SKIP, f'These credentials may not read {kind}.')
        else:
            yield Finding.of(link, Result.WARN, as_problem(error))
