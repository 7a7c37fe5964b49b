"""What `kueue-check why` prints for a person."""

from ...kube.client import Json
from ...text import duration, some
from .layout import resources, short_name, show_waiting, span
from .output import Terminal, counted

_OTHERS_SHOWN = 3
# The headline, what the job does with its resources, and what to do.
_STATES = {
    'waiting': ('is waiting', 'Asks for', ''),
    'starting': (
        'has its quota, but its pods are not ready',
        'Holds',
        "If this lasts, read its pods' events: they may lack a node, an image or a volume.",
    ),
    'running': ('is running', 'Holds', ''),
    'admitted': (
        'is admitted',
        'Holds',
        'Kueue does not report whether its pods are ready. If it seems stuck, read their events.',
    ),
    'evicting': ('is being evicted', 'Holds', 'It keeps its quota until its pods have stopped.'),
    'deactivated': (
        'is deactivated',
        'Asks for',
        "It is in no queue, and will not run until the Workload's spec.active is set to true.",
    ),
    'finished': ('has finished', 'Asked for', ''),
}
_PASSING = {'BestEffortFIFO': 'A job that fits may pass one that does not.', 'StrictFIFO': 'No job may pass another.'}


def show(answer: Json) -> None:
    page, owner, seconds = Terminal(), answer['owner'], answer['state_seconds']
    headline, verb, advice = _STATES[answer['state']]
    when = '' if seconds is None else f' ({duration(seconds)} {"ago" if answer["finish"] else "so far"})'
    page.heading(f'{owner["kind"] if owner else "Workload"} {short_name(answer)} {headline}{when}.')
    page.line()
    if finish := answer['finish']:
        page.field('Outcome', f'{finish["outcome"]} ({finish["reason"]})', finish['message'])
    if wait := answer['wait']:
        _show_wait(page, wait)
    page.field('What to do', advice)
    page.field(verb, resources(answer['resources']))
    page.field('Has run', duration(answer['run_seconds']) if answer['run_seconds'] else '')
    cluster_queue = f', ClusterQueue {answer["cluster_queue"]}' if answer['cluster_queue'] else ''
    page.field('Queue', f'LocalQueue {answer["local_queue"] or "not set"}{cluster_queue}')
    page.field('Priority', f'{answer["priority"] or 0}' + (f' ({name})' if (name := answer['priority_class']) else ''))
    _show_evictions(page, answer['evictions'])
    page.field('Workload', answer['workload'])
    if others := answer['other_workloads']:
        page.field('', f'That name also matches {some(others, _OTHERS_SHOWN)}.')
    if wait and (ahead := wait['ahead'])['count']:
        page.line()
        page.line(f'Ahead of it: {counted(ahead["count"], "job")} asking for {resources(ahead["asked_for"])}.')
        show_waiting(page, ahead['jobs'])
        if ahead['count'] > len(ahead['jobs']):
            page.line(f'and {ahead["count"] - len(ahead["jobs"]):,} more', '  ')
    for note in answer['notes']:
        page.line()
        page.line(note)


def _show_wait(page: Terminal, wait: Json) -> None:
    page.field(
        'Why',
        f'It waits because {wait["meaning"]} ({wait["cause"]}).',
        *(f'It is short of {s["quantity"]} {s["resource"]} in flavor {s["flavor"]}.' for s in wait['shortfalls']),
    )
    page.field('What to do', wait['advice'])
    page.field('Kueue says', wait['message'], wait['queue_message'])
    if wait['position']:
        source = 'as Kueue lists it' if wait['order'] == 'kueue' else 'by priority and age'
        page.field(
            'Position', f'{wait["position"]:,} in its ClusterQueue, {source}. {_PASSING.get(wait["strategy"], "")}'
        )
    if estimate := wait['estimate']:
        page.field('Starts', f'In about {span(estimate)}, judging by {estimate["samples"]} finished runs.')
    else:
        page.field('Starts', f'No estimate. {wait["no_estimate"]}')


def _show_evictions(page: Terminal, evictions: Json) -> None:
    reasons = ', '.join(f'{count:,} {reason}' for reason, count in evictions['by_reason'].items())
    if not (last := evictions['last']):
        page.field('Evictions', reasons or 'none')
        return
    page.field(
        'Evictions',
        reasons or 'at least 1 (this release of Kueue keeps no count)',
        f'The last was to make room for {short_name(by)}.' if (by := last['preempted_by']) else '',
        f'Last message: {last["message"]}' if last['message'] else '',
    )
