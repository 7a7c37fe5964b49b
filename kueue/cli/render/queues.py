"""What `kueue-check queues` prints for a person."""

from collections import defaultdict
from collections.abc import Iterator

from ...analysis.cohort_report import CohortTreeReport, NodeKind, QuotaRow, TreeNodeReport
from ...analysis.queues_report import ClusterQueueReport, QueuesReport
from ...analysis.reported import main_resource
from ...text import duration, quantity
from .layout import list_amounts, show_notes, walk_tree
from .output import Terminal
from .waiting import show_waiting


def show_queues(page: Terminal, report: QueuesReport, namespace: str | None, resource: str | None) -> None:
    """Print the cohort trees in `resource`, or else in the one that matters most, and then each ClusterQueue."""
    queues = report.cluster_queues
    if not queues:
        page.line(
            f'Namespace {namespace} has no LocalQueue and no job.' if namespace else 'There is no queue and no job.'
        )
    for tree in report.cohort_trees:
        _show_tree(page, tree, resource)
    for index, queue in enumerate(queues):
        if index:
            page.line()
        _show_queue(page, queue)
    hints = []
    if any(job.estimate for queue in queues for job in queue.jobs):
        hints.append('Start times are estimates, from how long earlier jobs have run.')
    if any(queue.jobs for queue in queues):
        hints.append('For one job, and what to do about it: kueue-check why NAMESPACE/NAME')
    show_notes(page, [*report.notes, *hints])


def _show_tree(page: Terminal, tree: CohortTreeReport, resource: str | None) -> None:
    root = tree.nodes[0]
    if tree.cycle:
        page.line(f'The cohorts {", ".join(tree.cycle)} form a cycle, so nothing under them is admitted.', style='red')
    resource = resource or main_resource(row.resource for row in root.quota)
    idle = {part.flavor: part.amount for part in tree.idle if part.resource == resource}
    for row in root.quota:
        if row.resource == resource:
            idle_text = f', {quantity(resource, idle[row.flavor])} idle' if row.flavor in idle else ''
            page.heading(f'Cohort {root.name}: {resource} in flavor {row.flavor}{idle_text}')
            _show_flavor(page, tree, resource, row.flavor)
            page.line()


def _show_flavor(page: Terminal, tree: CohortTreeReport, resource: str, flavor: str) -> None:
    rows: dict[int, QuotaRow] = {}
    children: defaultdict[str | None, list[TreeNodeReport]] = defaultdict(list)
    for node in tree.nodes:
        for row in node.quota:
            if (row.resource, row.flavor) == (resource, flavor):
                rows[id(node)] = row
                children[node.parent].append(node)
    has_shares = any(node.share is not None for node in tree.nodes)

    def cells() -> Iterator[list[str]]:
        below = walk_tree(tree.nodes[0], lambda node: children[node.name] if node.kind is NodeKind.COHORT else [])
        for branch, node in below:
            row = rows[id(node)]
            amounts = (row.total_nominal, row.used, row.borrowing_limit, row.lending_limit, row.available)
            yield [
                branch + node.name + ('/' if node.kind is NodeKind.COHORT else ''),
                *(_amount(resource, amount) for amount in amounts),
                *([_share(node.share)] if has_shares else []),
                f'{node.waiting:,}',
            ]

    share = ['>Share'] if has_shares else []
    page.columns(['', '>Quota', '>Used', '>May borrow', '>May lend', '>Can get', *share, '>Waiting'], cells())


def _show_queue(page: Terminal, queue: ClusterQueueReport) -> None:
    traits = ', '.join(filter(None, (queue.cohort and f'cohort {queue.cohort}', queue.strategy)))
    title = f'ClusterQueue {queue.name}' if queue.name else 'No known ClusterQueue'
    page.heading(title + (f' ({traits})' if traits else ''))
    if queue.inactive:
        page.line(queue.inactive, '  Inactive: ')
    counts = f'{queue.admitted:,} admitted, {queue.waiting:,} waiting'
    if queue.waiting:
        counts += f' (longest {duration(queue.oldest_wait_seconds)}) and asking for {list_amounts(queue.asked_for)}'
    page.line(counts, '  ')
    if queue.quota:
        page.line()
        headers = ('Resource', 'Flavor', '>Quota', '>Used', '>Borrowed', '>Lent', '>Free', '>Can get')
        page.columns(headers, map(_quota_cells, queue.quota))
    if queue.jobs:
        page.line()
        show_waiting(page, queue.jobs)
    if queue.jobs_left_out:
        causes = ', '.join(f'{count:,} {cause}' for cause, count in queue.causes.items())
        page.line(f'{queue.jobs_left_out:,} not listed (see --top). In all: {causes}.', '  ')


def _quota_cells(row: QuotaRow) -> list[str]:
    amounts = (row.nominal, row.used, row.borrowed, row.lent, row.free, row.available)
    return [row.resource, row.flavor, *(_amount(row.resource, amount) for amount in amounts)]


def _amount(resource: str, amount: float | None) -> str:
    return '-' if amount is None else quantity(resource, amount)


def _share(share: float | None) -> str:
    return '-' if share is None else f'{share:.0f}'
