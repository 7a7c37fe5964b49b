"""What `kueue-check topology` prints for a person."""

import re
from collections.abc import Sequence

from ...analysis.obstacle_text import level_name
from ...analysis.topology.domains import UnusableReason
from ...analysis.topology_report import DomainReport, FlavorReport, TopologyReport
from ...text import quantity, some
from .layout import show_notes, walk_tree
from .output import Terminal, counted

MOST_ROWS = 60  # A flavor's tree is cut to about this many.
MOST_LISTED = 10  # This applies to unusable nodes and to pods outside Kueue.
_FEWEST_CHILDREN = 3  # A level of which each domain could show fewer is left out.
_JOBS_NAMED = 2
_REASONS = {
    UnusableReason.NOT_READY: 'not ready',
    UnusableReason.CORDONED: 'cordoned',
    UnusableReason.MISSING_LABEL: "lacks a level's label",
    UnusableReason.TAINTED: 'has a taint that the flavor does not tolerate',
}


def show_topology(page: Terminal, report: TopologyReport, everything: bool) -> None:
    """Print each flavor's tree. Unless `everything` is asked for, a large one shows only its emptiest domains."""
    if not report.flavors:
        page.line('No ResourceFlavor has a Topology, so there are no domains to show.')
    is_cut = False
    for index, flavor in enumerate(report.flavors):
        if index:
            page.line()
        is_cut |= _show_flavor(page, flavor, everything)
    hint = 'Some domains are left out. Look into one with --domain NAME, or show them all with --all.'
    show_notes(page, [*report.notes, *([hint] if is_cut else [])])


def _show_flavor(page: Terminal, flavor: FlavorReport, everything: bool) -> bool:
    """Return whether any domain was left out."""

    def amount(units: float) -> str:
        return quantity(flavor.resource, units)

    levels = ' > '.join(map(level_name, flavor.levels))
    page.heading(f'Flavor {flavor.flavor}: {flavor.resource} on {counted(flavor.root.nodes, "node")} ({levels})')
    if largest := [f'{amount(free)} in one {level_name(level)}' for level, free in flavor.largest_free.items()]:
        page.line(f'The most that is free is {", ".join(largest)}.', '  ')
    page.line()

    shown, is_cut = _children_to_show(flavor.root, everything)
    rows = [
        [
            branch + domain.name,
            *map(amount, (domain.total, domain.free, domain.held, domain.outside_kueue, domain.unusable)),
            some(domain.jobs, _JOBS_NAMED),
        ]
        for branch, domain in walk_tree(flavor.root, lambda domain: shown.get(id(domain), ()))
    ]
    jobs = 'Jobs' if any(row[-1] for row in rows) else ''
    page.columns(('', '>Total', '>Free', '>Held', '>Outside Kueue', '>Unusable', jobs), rows)

    most = None if everything else MOST_LISTED
    nodes = [(node.node, amount(node.amount), _REASONS[node.reason]) for node in flavor.unusable_nodes]
    _show_list(page, ('Unusable node', '>Has', 'Why'), nodes, most)
    pods = [(pod.domain, amount(pod.amount), f'{pod.namespace}/{pod.pod}') for pod in flavor.outside_pods]
    _show_list(page, (level_name(flavor.levels[-1]).capitalize(), '>Holds', 'Pod outside Kueue'), pods, most)
    return is_cut


def _show_list(page: Terminal, headers: Sequence[str], rows: Sequence[Sequence[str]], most: int | None) -> None:
    if rows:
        page.line()
        page.columns(headers, rows[:most])
    if most and len(rows) > most:
        page.line(f'and {len(rows) - most:,} more (see --all)', '  ')


def _children_to_show(root: DomainReport, everything: bool) -> tuple[dict[int, list[DomainReport]], bool]:
    """Choose the children to draw beneath each domain, by its id, and say whether any were left out.

    Whole levels are drawn while they fit. Of the next, each domain gets its emptiest children and one row for the rest.
    """
    shown: dict[int, list[DomainReport]] = {}
    parents, rows_left = [root], MOST_ROWS - 1
    while children := [child for parent in parents for child in parent.domains]:
        if not everything and len(children) > rows_left:
            if (each := rows_left // len(parents) - 1) >= _FEWEST_CHILDREN:
                shown |= {id(parent): _emptiest(parent.domains, each) for parent in parents}
            return shown, True
        shown |= {id(parent): sorted(parent.domains, key=_by_name) for parent in parents}
        parents, rows_left = children, rows_left - len(children)
    return shown, False


def _emptiest(domains: list[DomainReport], most: int) -> list[DomainReport]:
    ranked = sorted(domains, key=lambda domain: (-domain.free, _by_name(domain)))
    if len(ranked) <= most + 1:
        return ranked
    rest = ranked[most:]
    others = DomainReport(
        name=f'{len(rest):,} more',
        level=rest[0].level,
        nodes=sum(domain.nodes for domain in rest),
        total=sum(domain.total for domain in rest),
        free=sum(domain.free for domain in rest),
        held=sum(domain.held for domain in rest),
        outside_kueue=sum(domain.outside_kueue for domain in rest),
        unusable=sum(domain.unusable for domain in rest),
        jobs=[],
        domains=[],
    )
    return [*ranked[:most], others]


def _by_name(domain: DomainReport) -> list[str | int]:
    """Numbers in names are compared as numbers, so that rack-2 comes before rack-10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split('([0-9]+)', domain.name))]
