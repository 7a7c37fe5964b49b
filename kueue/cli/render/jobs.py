"""What `kueue-check jobs` prints for a person."""

from collections import Counter

from ...analysis.jobs import JobReport, JobsReport
from ...text import duration, shorten
from .layout import main_amount
from .output import Terminal, counted

_LONGEST_DETAIL = 110  # `why` and the JSON have the whole text.


def show_jobs(page: Terminal, report: JobsReport, most: int | None = None) -> None:
    """Print the notes, a summary and the first `most` jobs. The notes come first, since a screen cuts off the end."""
    for note in report.notes:
        page.line(note, style='red' if note == report.kueue_down else '')
    if report.notes:
        page.line()
    if not report.jobs:
        page.line('No unfinished job matches.')
        return
    states = Counter(job.state for job in report.jobs)
    by_state = ', '.join(f'{count:,} {state}' for state, count in states.most_common())
    stuck = sum(job.stuck for job in report.jobs)
    verdict = f'{stuck:,} {"is" if stuck == 1 else "are"} stuck (!).' if stuck else 'None is stuck.'
    page.heading(f'{counted(len(report.jobs), "job")}: {by_state}. {verdict}')
    page.line()
    shown = report.jobs[:most]
    page.columns(('', 'State', '>For', 'Size', 'Queue', 'Job', 'Detail'), map(_row, shown))
    if rest := len(report.jobs) - len(shown):
        page.line(f'and {rest:,} more', '  ')


def _row(job: JobReport) -> tuple[str, ...]:
    return (
        '!' if job.stuck else '',
        job.state,
        '-' if job.state_seconds is None else duration(job.state_seconds),
        main_amount(job.resources),
        job.cluster_queue or '-',
        job.short_name,
        shorten(job.detail or '', _LONGEST_DETAIL),
    )
