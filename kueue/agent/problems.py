"""The warnings on the Agent's status page."""

from datadog_checks.base import AgentCheck

from ..problem import Problem


class ActiveProblems:
    """The problems that last, by subject. It belongs to the thread that runs the check.

    The status page shows only the last run's warnings, so each is repeated on every run. It is logged only once.
    """

    def __init__(self, check: AgentCheck) -> None:
        self._check = check
        self._active: dict[str, Problem] = {}
        self._logged: dict[str, str] = {}  # the remedy that was logged for each subject

    def report(self, subject: str, problem: Problem | None) -> None:
        """Sets what is wrong with a subject. None says that nothing is."""
        if problem is None:
            self._active.pop(subject, None)
            self._logged.pop(subject, None)
        else:
            self._active[subject] = problem

    def show(self) -> None:
        """Ends a run. A problem with a new remedy is logged anew, and one whose cause differs in a detail is not."""
        for subject, problem in self._active.items():
            if self._logged.get(subject) == problem.remedy:
                self._check.warnings.append(str(problem))
            else:
                self._logged[subject] = problem.remedy
                self._check.warning(str(problem))
