"""Shows a person what Datadog would get from some runs of the check. Every figure comes from the submissions."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable

from ...scrape.cardinality import SeriesCount
from ...testing.submissions import CheckRun, SubmittedEvent, SubmittedMetric, tag
from ...text import duration
from .output import Terminal, counted

_COLOURS = {
    'green': r'^OK\b|  succeeded$',
    'yellow': r'^WARNING\b|  (pending|evicted)(?=  |$)',
    'red': r'^CRITICAL\b|  failed$',
}
_DETAIL_TAGS = ('kueue_wait_cause', 'kueue_outcome', 'kueue_eviction_reason')
_FLAVOR = 'kueue_resource_flavor'
_BAR_WIDTH = 20
_HOUR = 3600


def show_summary(runs: list[CheckRun], most_events: int | None) -> None:
    """Prints each section that has something to show. With no `most_events`, every event is listed."""
    terminal = Terminal(_COLOURS)
    _show_quota(terminal, runs)
    _show_waiting(terminal, runs[-1])
    show_gpu_hours(runs)
    show_events(runs, most_events)
    show_health(runs)


def show_series(instances: list[SeriesCount]) -> None:
    """Prints how many series each instance makes."""
    terminal = Terminal()
    for number, series in enumerate(instances, 1):
        subject = f'Instance {number}' if len(instances) > 1 else 'In all, the instance'
        terminal.line(f'{subject} makes {series.describe()}')


def _sum_by(metrics: Iterable[SubmittedMetric], name: str, *tag_keys: str) -> dict[tuple[str, ...], float]:
    """Sums one metric by the values of some tags, as a query in Datadog would. A missing group is 0."""
    sums: dict[tuple[str, ...], float] = defaultdict(float)
    full_name = f'kueue.{name}'
    for metric in metrics:
        if metric['name'] == full_name:
            sums[tuple(tag(metric, key) for key in tag_keys)] += metric['value']
    return sums


def _show_table(terminal: Terminal, title: str, headers: list[str], rows: list[list[str]]) -> None:
    if rows:
        terminal.heading(title)
        terminal.columns(headers, rows)
        terminal.line()


def _show_quota(terminal: Terminal, runs: list[CheckRun]) -> None:
    keys = 'kueue_cluster_queue', _FLAVOR
    usage = [_sum_by(run.metrics, 'cluster_queue.resource_usage.gpu', *keys) for run in runs]
    quotas = _sum_by(runs[-1].metrics, 'cluster_queue.nominal_quota.gpu', *keys)
    rows: list[list[str]] = []
    for queue, quota in sorted(quotas.items()):
        used, peak = usage[-1][queue], max(each[queue] for each in usage)
        bar = '#' * round(_BAR_WIDTH * min(used / quota, 1)) if quota else ''
        borrowed = f' +{used - quota:g} borrowed' if used > quota else ''
        rows.append([*queue, f'{used:g}', f'{quota:g}', f'{peak:g}', bar.ljust(_BAR_WIDTH, '.') + borrowed])
    _show_table(terminal, 'GPU use against quota', ['ClusterQueue', 'Flavor', '>Used', '>Quota', '>Peak', ''], rows)


def _show_waiting(terminal: Terminal, run: CheckRun) -> None:
    queue_keys = 'kube_namespace', 'kueue_local_queue'
    jobs = _sum_by(run.metrics, 'workload.waiting', *queue_keys, 'kueue_wait_cause')
    gpus = _sum_by(run.metrics, 'workload.waiting_resources.gpu', *queue_keys, 'kueue_wait_cause')
    oldest = _sum_by(run.metrics, 'workload.oldest_wait.seconds', *queue_keys)
    rows = [
        [
            f'{namespace}/{queue}',
            cause,
            f'{count:g}',
            f'{gpus[namespace, queue, cause]:g}',
            duration(oldest[namespace, queue]),
        ]
        for (namespace, queue, cause), count in sorted(jobs.items())
        if count
    ]
    _show_table(terminal, 'Waiting now', ['LocalQueue', 'Cause', '>Jobs', '>GPUs', ">Queue's oldest"], rows)


def show_gpu_hours(runs: list[CheckRun]) -> None:
    """Prints what each team held of each flavor. Flavors are not added up, since their GPUs differ."""
    counts = [metric for run in runs for metric in run.metrics if metric['type'] == 'count']
    failures = [metric for metric in counts if tag(metric, 'kueue_outcome') == 'failed']
    keys = _FLAVOR, 'kube_namespace'
    held = _sum_by(counts, 'workload.held_time.gpu', *keys)
    failed = _sum_by(failures, 'workload.ended_time.gpu', *keys)
    interrupted = _sum_by(counts, 'workload.interrupted_time.gpu', *keys)
    most = max(held.values(), default=0)
    decimals = 2 if most >= _HOUR / 10 else 4  # A few runs of the check cover only seconds.

    def hours(seconds: float) -> str:
        return f'{seconds / _HOUR:.{decimals}f}' if seconds else '-'

    rows = []
    for group in sorted({*held, *failed, *interrupted}, key=lambda group: (group[0], -held[group], group)):
        bar = '#' * round(_BAR_WIDTH * held[group] / most) if most else ''
        rows.append([*group, hours(held[group]), bar, hours(failed[group]), hours(interrupted[group])])
    headers = ['Flavor', 'Namespace', '>Held', '', '>In failed runs', '>In evicted runs']
    _show_table(Terminal(), 'GPU-hours by flavor and team', headers, rows)


def show_events(runs: list[CheckRun], most: int | None) -> None:
    """Prints a timeline of at most `most` events, and the whole text of one preemption."""
    terminal, events = Terminal(_COLOURS), [event for run in runs for event in run.events]
    if not events:
        return
    shown = sorted(_most_telling(events, most), key=_timeline_order)
    rows = [
        [
            time.strftime('%H:%M:%S', time.gmtime(event['timestamp'])),
            f'{tag(event, "kube_namespace")}/{tag(event, "kueue_owner_name") or tag(event, "kueue_workload")}',
            tag(event, 'kueue_transition'),
            ''.join(tag(event, key) for key in _DETAIL_TAGS),
        ]
        for event in shown
    ]
    title = 'Events' if len(shown) == len(events) else f'Events ({len(shown)} of {len(events)}; --json has all)'
    _show_table(terminal, title, ['UTC', 'Job', 'Transition', 'Detail'], rows)
    kinds = Counter(tag(event, 'kueue_transition') for event in events)
    terminal.line('In all: ' + ', '.join(f'{count} {kind}' for kind, count in kinds.most_common()) + '.')
    terminal.line()
    if example := next((event for event in shown if tag(event, 'kueue_preempted_by')), None):
        terminal.heading(example['msg_title'])
        for line in (*example['msg_text'].splitlines(), ''):
            terminal.line(line)


def _most_telling(events: list[SubmittedEvent], most: int | None) -> list[SubmittedEvent]:
    """Prefers the jobs that were preempted and then those that failed. Of those, short and ended stories come first."""
    preempted = {event['aggregation_key'] for event in events if tag(event, 'kueue_preempted_by')}
    failed = {event['aggregation_key'] for event in events if event['alert_type'] == 'error'}
    ended = {event['aggregation_key'] for event in events if tag(event, 'kueue_outcome')}
    lengths = Counter(event['aggregation_key'] for event in events)

    def rank(event: SubmittedEvent) -> tuple[bool, bool, bool, int, str]:
        job = event['aggregation_key']
        return job not in preempted, job not in failed, job not in ended, lengths[job], job

    ranked = sorted(events, key=rank)
    if most is None or len(ranked) <= most:
        return ranked
    # A job whose story would be cut short is left out, unless it is the only one.
    cut_job = ranked[most]['aggregation_key']
    return [event for event in ranked[:most] if event['aggregation_key'] != cut_job] or ranked[:most]


def _timeline_order(event: SubmittedEvent) -> tuple[int, str, int]:
    return event['timestamp'], event['aggregation_key'], int(tag(event, 'kueue_workload_event_index'))


def show_health(runs: list[CheckRun]) -> None:
    """Prints the last run's service checks and errors, every warning, and how much was sent."""
    terminal, last = Terminal(_COLOURS), runs[-1]
    terminal.heading('Service checks')
    for check in last.service_checks:
        terminal.line(f'{check["name"]} {check["message"]}', f'{check["status"]:<9}')
    already_shown = {check['message'] for check in last.service_checks}
    warnings = [warning for run in runs for warning in run.warnings]
    for label, messages in (('warning', warnings), ('error', last.errors)):
        for message in dict.fromkeys(messages):
            if message not in already_shown:
                terminal.line(message, f'{label}: ')
    names = counted(len({metric['name'] for metric in last.metrics}), 'metric')
    terminal.line()
    terminal.line(f'The last of {counted(len(runs), "run")} sent {len(last.metrics):,} series of {names}.')
