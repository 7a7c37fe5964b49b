"""What `kueue-check fits` prints for a person."""

from collections.abc import Sequence

from ...analysis.admission.verdict import Start
from ...analysis.fits.report import FitsReport, JobVerdict, PodSetReport, StartingJob, VictimReport
from ...text import duration, some
from .layout import list_amounts, main_amount, show_notes
from .output import Terminal, counted

MOST_ROWS = 20  # of the victims, and of the jobs that would start
_VICTIMS_NAMED = 2


def show_fits(page: Terminal, report: FitsReport) -> None:
    """Print what would change, and then the verdict on each job."""
    if report.changes:
        _show_changes(page, report)
    for index, job in enumerate(report.jobs):
        if index or report.changes:
            page.line()
        _show_job(page, job)
    alone = ['Each job is judged alone, as if the others in the file were not submitted.']
    show_notes(page, [*report.notes, *(alone if len(report.jobs) > 1 else [])])


def _show_changes(page: Terminal, report: FitsReport) -> None:
    page.heading('If the file were applied:')
    for change in report.changes:
        page.line(f'{change.kind} {change.name} would be {change.effect}.', '  ')
    if report.would_start is None:
        return
    page.line()
    if not report.would_start:
        page.heading('No waiting job would start.')
        return
    page.heading(f'{counted(len(report.would_start), "waiting job")} would start:')
    evicts = 'Evicts' if any(job.victims for job in report.would_start) else ''
    _show_table(page, ('Job', 'Queue', 'Gets', '>Waited', evicts), list(map(_starting_row, report.would_start)))


def _show_job(page: Terminal, job: JobVerdict) -> None:
    doubt = ', as far as can be told' if job.missing else ''
    page.heading(f'{job.kind} {job.namespace}/{job.name} {_headline(job)}{doubt}.')
    page.field('Why', job.reason and f'{job.reason} ({job.cause})')
    if job.pod_sets:
        page.field('Gets', *(_describe_pod_set(pod_set, len(job.pod_sets) > 1) for pod_set in job.pod_sets))
    else:
        page.field('Asks for', list_amounts(job.resources))
    page.field('Borrows', list_amounts(job.borrowed) if job.borrowed else None)
    page.field('Must pass', ', '.join(job.admission_checks))
    cluster_queue = f', ClusterQueue {job.cluster_queue}' if job.cluster_queue else ''
    page.field('Queue', job.local_queue and f'LocalQueue {job.local_queue}{cluster_queue}, priority {job.priority}')
    page.field('Note', *job.notes)
    if job.victims:
        page.line()
        _show_table(page, ('Queue', '>Priority', 'Holds', '>Has run', 'Victim'), list(map(_victim_row, job.victims)))


def _headline(job: JobVerdict) -> str:
    if job.verdict is Start.LATER:
        return 'would have to wait'
    if job.verdict is Start.NEVER:
        return 'would never start'
    when = 'now' if job.verdict is Start.NOW else f'after preempting {counted(len(job.victims), "job")}'
    pods, wanted = sum(each.pods for each in job.pod_sets), sum(each.wanted_pods for each in job.pod_sets)
    size = f', with {pods:,} of its {wanted:,} pods' if pods < wanted else ''
    # A job with admission checks holds its quota for as long as they take, so its start is not certain.
    return f'would {"get quota" if job.admission_checks else "start"} {when}{size}'


def _describe_pod_set(pod_set: PodSetReport, is_one_of_several: bool) -> str:
    pods = counted(pod_set.pods, 'pod') + (f' of {pod_set.name}' if is_one_of_several else '')
    place = f' in {" > ".join(pod_set.domain)}' if pod_set.domain else ''
    return f'{list_amounts(pod_set.resources)} for {pods}{place}'


def _victim_row(victim: VictimReport) -> tuple[str, ...]:
    has_run = '-' if victim.running_seconds is None else duration(victim.running_seconds)
    return victim.cluster_queue, str(victim.priority or 0), main_amount(victim.resources), has_run, victim.short_name


def _starting_row(job: StartingJob) -> tuple[str, ...]:
    victims = some((victim.short_name for victim in job.victims), _VICTIMS_NAMED)
    return job.short_name, job.cluster_queue, main_amount(job.resources), duration(job.waited_seconds), victims


def _show_table(page: Terminal, headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    page.columns(headers, rows[:MOST_ROWS])
    if len(rows) > MOST_ROWS:
        page.line(f'and {len(rows) - MOST_ROWS:,} more (see --json)', '  ')
