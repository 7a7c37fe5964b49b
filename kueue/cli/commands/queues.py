"""`kueue-check queues`: quota and waiting jobs per ClusterQueue."""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from ...kube.client import Client, Json
from ...problem import Problem
from ...text import duration, quantity
from ...workloads.queues import Queues
from .. import values
from ..backlog import Backlog, Backlogs, since, total_json, waiting_json
from ..cluster import add_cluster_arguments, cluster_credentials
from ..reader import OneShotReader, suggestion
from ..render.layout import resources, show_waiting
from ..render.output import Terminal, print_json

_TOP = 10
_QUOTA_COLUMNS = ('nominal', 'used', 'borrowed', 'lent', 'free')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '-n', '--namespace', type=values.namespace, help="only this namespace's jobs, and the queues they use"
    )
    parser.add_argument('-q', '--cluster-queue', default='', metavar='NAME', help='only this ClusterQueue')
    parser.add_argument(
        '--top',
        type=values.count,
        metavar='N',
        help=f'waiting jobs to list per queue (default: {_TOP}, or all with --json)',
    )
    add_cluster_arguments(parser)


def main(args: argparse.Namespace) -> int:
    namespace = args.namespace or ''
    with closing(Client(cluster_credentials(args))) as client:
        report = _report(
            client, namespace, args.cluster_queue, _TOP if args.top is None and not args.json else args.top
        )
    if args.json:
        print_json(report)
    else:
        _show(report, namespace)
    return 0


def _report(client: Client, namespace: str, only: str, top: int | None) -> Json:
    survey = OneShotReader(client, namespace)
    known = survey.queues.cluster_queues
    routed = {name for (where, _), name in survey.queues.routes.items() if namespace in ('', where)}
    if namespace or only:
        survey.read_users_of({only} if only else routed)
    else:
        survey.read_all()
    backlogs = Backlogs(client, survey.tracker(), namespace, survey.partial)

    names = routed | {
        name
        for name, (waiting, holding) in backlogs.members.items()
        if any(namespace in ('', job.namespace) for job in waiting + holding)
    }
    names |= set() if namespace else known.keys()
    if only and only not in names:
        raise Problem(
            f'Found no ClusterQueue {only}' + (f' that namespace {namespace} uses' if namespace else ''),
            suggestion(only, names) + 'Leave out --cluster-queue to see them all.',
        )
    # Kueue is asked about the order of only so many queues: the longest come first.
    chosen = sorted([only] if only else names, key=lambda name: (-len(backlogs.members[name][0]), name))
    entries = {name: _entry(name, backlogs.of(name), survey, backlogs.now, namespace, top) for name in chosen}
    return {
        'cluster_queues': [entries[name] for name in sorted(entries, key=lambda name: (not name, name))],
        'notes': [
            *survey.notes(),
            *([] if known or not entries else ['No ClusterQueue could be read, so quota is unknown.']),
        ],
    }


def _entry(name: str, backlog: Backlog, survey: OneShotReader, now: float, namespace: str, top: int | None) -> Json:
    queue, waiting = backlog.queue, backlog.line + backlog.aside
    listed = [job for job in waiting if namespace in ('', job.namespace)]
    missing = name and not queue and survey.queues.cluster_queues
    return {
        'name': name or None,
        'cohort': (queue and queue.cohort) or None,
        'strategy': backlog.strategy,
        'inactive': 'It does not exist.' if missing else (queue and queue.inactive) or None,
        'quota': list(_quota(backlog, survey.queues)),
        'admitted': sum(not job.cause for job in backlog.holding),
        'waiting': len(waiting),
        'oldest_wait_seconds': max(round(now - min(map(since, waiting), default=now)), 0),
        'causes': dict(Counter(job.cause for job in waiting).most_common()),
        'asked_for': total_json(waiting),
        'order': backlog.order,
        'jobs': [waiting_json(job, backlog, now) for job in listed[:top]],
        'jobs_left_out': len(listed) - len(listed[:top]),
    }


def _quota(backlog: Backlog, queues: Queues) -> Iterator[Json]:
    rows: dict[tuple[str, str], tuple[int | None, ...]] = {}
    if backlog.queue:
        for key, free in queues.free(backlog.queue).items():
            quota = backlog.queue.quotas[key]
            unused = quota.nominal - quota.reserved
            rows[key] = quota.nominal, quota.reserved, max(-unused, 0), max(unused - free, 0), free
    else:
        held: Counter[tuple[str, str]] = Counter()
        for job in backlog.holding:
            held.update({(resource, flavor): amount for resource, flavor, amount in job.amounts})
        rows = {key: (None, amount, None, None, None) for key, amount in sorted(held.items())}
    for (resource, flavor), amounts in rows.items():
        units = (amount and amount / 1000 for amount in amounts)
        yield {'resource': resource, 'flavor': flavor, **dict(zip(_QUOTA_COLUMNS, units, strict=True))}


def _show(report: Json, namespace: str) -> None:
    page, queues = Terminal(), report['cluster_queues']
    if not queues:
        page.line(
            f'Namespace {namespace} has no LocalQueue and no job.' if namespace else 'There is no queue and no job.'
        )
    for index, queue in enumerate(queues):
        if index:
            page.line()
        _show_queue(page, queue)
    notes = report['notes']
    if any(job['estimate'] for queue in queues for job in queue['jobs']):
        notes = [*notes, 'Start times are estimates, from how fast each queue has been releasing quota.']
    if any(queue['jobs'] for queue in queues):
        notes = [*notes, 'For one job, and what to do about it: kueue-check why NAMESPACE/NAME']
    for line in ['', *notes] if notes else ():
        page.line(line)


def _show_queue(page: Terminal, queue: Json) -> None:
    traits = ', '.join(filter(None, (queue['cohort'] and f'cohort {queue["cohort"]}', queue['strategy'])))
    title = f'ClusterQueue {queue["name"]}' if queue['name'] else 'No known ClusterQueue'
    page.heading(title + (f' ({traits})' if traits else ''))
    if queue['inactive']:
        page.line(queue['inactive'], '  Inactive: ')
    counts = f'{queue["admitted"]:,} admitted, {queue["waiting"]:,} waiting'
    if queue['waiting']:
        counts += f' (longest {duration(queue["oldest_wait_seconds"])}) and asking for {resources(queue["asked_for"])}'
    page.line(counts, '  ')
    if queue['quota']:
        page.line()
        page.columns(
            ('Resource', 'Flavor', '>Quota', '>Used', '>Borrowed', '>Lent', '>Free'),
            (
                (
                    row['resource'],
                    row['flavor'],
                    *('-' if row[name] is None else quantity(row['resource'], row[name]) for name in _QUOTA_COLUMNS),
                )
                for row in queue['quota']
            ),
        )
    if queue['jobs']:
        page.line()
        show_waiting(page, queue['jobs'])
    if queue['jobs_left_out']:
        causes = ', '.join(f'{count:,} {cause}' for cause, count in queue['causes'].items())
        page.line(f'{queue["jobs_left_out"]:,} not listed (see --top). In all: {causes}.', '  ')
