"""Status-page warnings that come once, not on every run."""

from collections.abc import Callable

from ..problem import Problem


class ActiveProblems:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._remedies: dict[str, str] = {}

    def report(self, subject: str, problem: Problem | None) -> None:
        """None ends the streak. A new remedy starts a new one; a cause that only differs in its details does not."""
        if problem is None:
            self._remedies.pop(subject, None)
        elif self._remedies.get(subject) != problem.remedy:
            self._remedies[subject] = problem.remedy
            self._warn(str(problem))
