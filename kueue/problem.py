"""The one kind of error that users see."""

import traceback


class Problem(Exception):
    """Something went wrong, and this is what to do about it."""

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause = cause.rstrip('.') + '.'
        self.remedy = remedy
        super().__init__(f'{self.cause} {remedy}')


def as_problem(error: Exception) -> Problem:
    """Turn any error into a Problem that can be shown. Its own text is left out, because it may quote a secret."""
    if isinstance(error, Problem):
        return error
    where = traceback.extract_tb(error.__traceback__)[-1]
    return Problem(
        f'Unexpected {type(error).__name__} in {where.name}, line {where.lineno}',
        'Check that the address is a Kubernetes API server; if it is, report this as a bug in the check.',
    )
