"""What `kueue-check rebalance` prints for a person to read."""

import time
from collections import defaultdict
from collections.abc import Sequence

from ...model.load import RESOURCE_LABELS, Load
from ...rebalance.replacements import Replacement, ReplacementState
from ...rebalance.report import EvictionReport, HotNodeReport, PodReport, RebalanceReport
from ...text import quantity, some
from .output import Terminal, counted

_NAMES_SHOWN = 5
_SECONDS_PER_HOUR = 3600


def show(report: RebalanceReport, threshold: Load, dated: bool) -> None:
    """Prints each hot node with the pods that go and stay, then what was left out, and last a summary."""
    page = Terminal()
    if dated:
        page.line(time.strftime('--- %Y-%m-%d %H:%M:%S %Z'), style='dim')
    evictions: defaultdict[str, list[EvictionReport]] = defaultdict(list)
    for eviction in report.evictions:
        evictions[eviction.node].append(eviction)
    skipped: defaultdict[str, list[PodReport]] = defaultdict(list)
    for pod in report.skipped:
        skipped[pod.node].append(pod)
    for node in report.hot_nodes:
        _show_heading(page, node)
        _show_evictions(page, evictions[node.node], report.applied)
        _show_skipped(page, skipped[node.node])

    by_reason = defaultdict(list)
    for ignored in report.ignored_nodes:
        by_reason[ignored.reason].append(ignored.node)
    for reason, names in by_reason.items():
        page.line(f'Ignored {some(names, _NAMES_SHOWN)}: {reason}.', style='yellow')
    for warning in report.warnings:
        page.line(warning, style='yellow')
    if report.tainted_nodes:
        verb = 'tainted' if report.applied else 'would taint'
        page.line(f'To steer the replacements, the run {verb} {some(report.tainted_nodes, _NAMES_SHOWN)} for a time.')
    page.line(_summary(report, threshold))


def _show_heading(page: Terminal, node: HotNodeReport) -> None:
    loads = zip(RESOURCE_LABELS, node.before, node.after, strict=True)
    changes = ', '.join(f'{label} {before:.1f}% -> {after:.1f}%' for label, before, after in loads)
    verdict, colour = ('target reached', 'green') if node.target_reached else ('above target', 'yellow')
    page.line(f'{node.node}: {changes}, {verdict}', style=colour)
    page.line()


def _show_evictions(page: Terminal, evictions: Sequence[EvictionReport], applied: bool) -> None:
    if not evictions:
        return
    first, last = ('Evicted', 'Went to') if applied else ('Would evict', 'Goes to')
    rows = (
        (
            f'{eviction.namespace}/{eviction.pod}',
            f'{eviction.cpu_cores:.2f}',
            quantity('memory', eviction.memory_bytes),
            f'{eviction.gpu_seconds / _SECONDS_PER_HOUR:.2f}' if eviction.gpu_seconds else '-',
            _describe_replacement(eviction.replacement, eviction.fits_on) if applied else eviction.fits_on,
        )
        for eviction in evictions
    )
    page.columns((first, '>Cores', '>Memory', '>GPU-hours', last), rows)
    page.line()


def _describe_replacement(replacement: Replacement | None, predicted: str) -> str:
    if replacement is None or replacement.state is ReplacementState.NOT_SEEN:
        return f'no new pod yet, expected on {predicted}'
    if replacement.state is ReplacementState.MIGRATING:
        return 'KubeVirt is migrating it'
    if replacement.state is ReplacementState.PENDING:
        return f'no node yet, as {replacement.pod}'
    return f'{replacement.node}{" (hot)" if replacement.on_hot_node else ""}, as {replacement.pod}'


def _show_skipped(page: Terminal, skipped: Sequence[PodReport]) -> None:
    if skipped:
        ordered = sorted(skipped, key=lambda pod: (pod.reason, pod.namespace, pod.pod))
        page.columns(('Stays', 'Why'), ((f'{pod.namespace}/{pod.pod}', pod.reason) for pod in ordered))
        page.line()


def _summary(report: RebalanceReport, threshold: Load) -> str:
    nodes, pods = counted(report.measured_nodes, 'node'), counted(len(report.evictions), 'pod')
    if not report.hot_nodes:
        limits = f'CPU {threshold.cpu:g}%, memory {threshold.memory:g}%'
        return 'Nothing was evicted.' if report.error else f'{nodes} measured, none at a threshold ({limits}).'
    hot = f'{len(report.hot_nodes)} of {nodes} hot.'
    if report.applied:
        return f'{hot} Evicted {pods}.'
    return f'{hot} Dry run: add --apply to evict {pods}.' if report.evictions else f'{hot} Dry run: nothing to evict.'
