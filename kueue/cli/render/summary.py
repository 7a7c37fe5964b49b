"""What Datadog would get from some runs, for a person to read."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from ...testing.submissions import Run, tag
from ...text import duration
from .output import Terminal, counted, print_json

_COLOURS = {
    'green': r'^OK\b|  succeeded$',
    'yellow': r'^WARNING\b|  (pending|evicted)(?=  |$)',
    'red': r'^CRITICAL\b|  failed$',
}
_DETAILS = ('kueue_wait_cause', 'kueue_outcome', 'kueue_eviction_reason')
_TIMES = ('held', 'waiting', 'interrupted')


def show(runs: list[Run], as_json: bool, most_events: int) -> int:
    """Returns the exit status: 1 if the last run failed or a service check is critical."""
    last = runs[-1]
    if as_json:
        print_json({'runs': [run._asdict() for run in runs]})
    else:
        out = Terminal(_COLOURS)
        _quota(out, runs)
        _waiting(out, last)
        _gpu_time(out, runs)
        _events(out, [event for run in runs for event in run.events], most_events)
        _health(out, runs)
    return int(bool(last.errors) or any(check['status'] == 'CRITICAL' for check in last.service_checks))


def _sums(metrics: Iterable[dict[str, Any]], name: str, *keys: str) -> dict[tuple[str, ...], float]:
    sums: dict[tuple[str, ...], float] = defaultdict(float)
    for metric in metrics:
        if metric['name'] == f'kueue.{name}':
            sums[tuple(tag(metric, key) for key in keys)] += metric['value']
    return sums


def _section(out: Terminal, title: str, headers: list[str], rows: list[list[str]]) -> None:
    if rows:
        out.heading(title)
        out.columns(headers, rows)
        out.line()


def _quota(out: Terminal, runs: list[Run]) -> None:
    usage = [_sums(run.metrics, 'cluster_queue.resource_usage.gpu', 'kueue_cluster_queue') for run in runs]
    quotas = _sums(runs[-1].metrics, 'cluster_queue.nominal_quota.gpu', 'kueue_cluster_queue')
    rows: list[list[str]] = []
    for queue, quota in sorted(quotas.items()):
        used, peak = usage[-1][queue], max(each[queue] for each in usage)
        bar = '#' * round(20 * min(used / quota, 1)) if quota else ''
        borrowed = f' +{used - quota:g} borrowed' if used > quota else ''
        rows.append([*queue, f'{used:g}', f'{quota:g}', f'{peak:g}', f'{bar:.<20}{borrowed}'])
    _section(out, 'GPU use against quota', ['ClusterQueue', '>Used', '>Quota', '>Peak', ''], rows)


def _waiting(out: Terminal, run: Run) -> None:
    keys = 'kube_namespace', 'kueue_local_queue', 'kueue_wait_cause'
    gpus = _sums(run.metrics, 'workload.waiting_resources.gpu', *keys)
    oldest = _sums(run.metrics, 'workload.oldest_wait.seconds', *keys[:2])
    rows: list[list[str]] = [
        ['/'.join(key[:2]), key[2], f'{jobs:g}', f'{gpus[key]:g}', duration(oldest[key[:2]])]
        for key, jobs in sorted(_sums(run.metrics, 'workload.waiting', *keys).items())
        if jobs
    ]
    _section(out, 'Waiting now', ['LocalQueue', 'Cause', '>Jobs', '>GPUs', ">Queue's oldest"], rows)


def _gpu_time(out: Terminal, runs: list[Run]) -> None:
    metrics = [metric for run in runs for metric in run.metrics if metric['type'] == 'count']
    columns = [_sums(metrics, f'workload.{kind}_time.gpu', 'kube_namespace') for kind in _TIMES]
    rows: list[list[str]] = [
        [*team, *(f'{column[team] / 3600:.3f}' for column in columns)] for team in sorted(set().union(*columns))
    ]
    _section(out, 'GPU-hours per team', ['Namespace', '>Held', '>Waited for', '>Interrupted'], rows)


def _events(out: Terminal, events: list[dict[str, Any]], most: int) -> None:
    if not events:
        return
    kinds = Counter(tag(event, 'kueue_transition') for event in events)
    # With too many to show, prefer the jobs that were preempted or failed, each with its whole story.
    weight: Counter[str] = Counter()
    for event in events:
        weight[event['aggregation_key']] |= 2 * bool(tag(event, 'kueue_preempted_by')) | (
            event['alert_type'] == 'error'
        )
    chosen = sorted(events, key=lambda event: (-weight[event['aggregation_key']], event['aggregation_key']))[:most]
    chosen.sort(key=lambda e: (e['timestamp'], e['aggregation_key'], int(tag(e, 'kueue_workload_event_index'))))
    rows: list[list[str]] = [
        [
            time.strftime('%H:%M:%S', time.gmtime(event['timestamp'])),
            f'{tag(event, "kube_namespace")}/{tag(event, "kueue_owner_name") or tag(event, "kueue_workload")}',
            tag(event, 'kueue_transition'),
            ''.join(tag(event, key) for key in _DETAILS),
        ]
        for event in chosen
    ]
    title = 'Events' if len(chosen) == len(events) else f'Events ({len(chosen)} of {len(events)}; --json has all)'
    _section(out, title, ['UTC', 'Job', 'Transition', 'Detail'], rows)
    out.line('In all: ' + ', '.join(f'{count} {kind}' for kind, count in kinds.most_common()) + '.')
    out.line()
    if example := next((event for event in chosen if tag(event, 'kueue_preempted_by')), None):
        out.heading(example['msg_title'])
        for line in (*example['msg_text'].splitlines(), ''):
            out.line(line)


def _health(out: Terminal, runs: list[Run]) -> None:
    last = runs[-1]
    out.heading('Service checks')
    for check in last.service_checks:
        out.line(f'{check["name"]} {check["message"]}', f'{check["status"]:<9}')
    said = {check['message'] for check in last.service_checks}
    for label, messages in (('warning', [w for run in runs for w in run.warnings]), ('error', last.errors)):
        for message in dict.fromkeys(messages):
            if message not in said:
                out.line(message, f'{label}: ')
    names = counted(len({metric['name'] for metric in last.metrics}), 'metric')
    out.line()
    out.line(f'The last of {counted(len(runs), "run")} sent {len(last.metrics):,} series of {names}.')
