"""The table of waiting jobs that `queues` and `why` share."""

from collections.abc import Iterable

from ...analysis.forecast import Estimate
from ...analysis.job_reports import WaitingJobReport
from ...text import duration
from .layout import main_amount, time_range
from .output import Terminal


def show_waiting(page: Terminal, jobs: Iterable[WaitingJobReport]) -> None:
    """Print one row for each job."""
    page.columns(('>#', '>Waited', 'Starts in', 'Cause', 'Asks', 'Job'), map(_row, jobs))


def estimate_range(estimate: Estimate) -> str:
    """Give the range of an estimate, as in "4-11m"."""
    return time_range(estimate.low_seconds, estimate.high_seconds)


def _row(job: WaitingJobReport) -> tuple[str, ...]:
    return (
        str(job.position or '-'),
        duration(job.waited_seconds),
        estimate_range(job.estimate) if job.estimate else '-',
        job.cause,
        main_amount(job.resources),
        job.short_name,
    )
