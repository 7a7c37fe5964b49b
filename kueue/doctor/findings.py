"""The result of testing one link of the set-up."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from ..kube.errors import ApiError
from ..problem import Problem, as_problem

# `warn` is for something optional that is missing, `skip` for a link that could not be tested.
Result = Literal['pass', 'warn', 'fail', 'skip']


class Finding(NamedTuple):
    link: str
    result: Result
    detail: str
    fix: str = ''


def from_problem(link: str, result: Result, problem: Problem) -> Finding:
    return Finding(link, result, problem.cause, problem.remedy)


def attempt(link: str, test: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """For an optional link: whatever stops its test, the walk goes on."""
    try:
        yield from test()
    except Exception as error:
        problem = as_problem(error)
        if isinstance(error, ApiError) and error.code == 403:
            yield Finding(
                link, 'skip', f'These credentials may not read {error.status.get("details", {}).get("kind", "it")}.'
            )
        else:
            yield from_problem(link, 'warn', problem)
