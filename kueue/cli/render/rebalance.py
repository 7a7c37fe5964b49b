"""What `kueue-check rebalance` prints."""

import time
from collections import defaultdict

from ...kube.client import Json
from ...rebalance.plan import Eviction, HotNode, Skip
from ...rebalance.policy import NAMES, Load, Policy
from ...rebalance.run import Outcome
from ...text import quantity, some
from .output import Terminal, counted

_NAMES_SHOWN = 5


def _entry(item: Eviction | Skip) -> Json:
    return {'namespace': item.pod.namespace, 'pod': item.pod.name, 'node': item.pod.node, 'reason': item.reason}


def _percentages(load: Load) -> Json:
    return {name: round(value, 2) for name, value in load._asdict().items()}


def as_json(outcome: Outcome) -> Json:
    return {
        'applied': outcome.applied,
        'error': outcome.problem and str(outcome.problem),
        'hot_nodes': [
            {
                'node': node.name,
                'before': _percentages(node.before),
                'after': _percentages(node.after),
                'target_reached': node.target_reached,
            }
            for node in outcome.hot
        ],
        'ignored_nodes': [{'node': name, 'reason': reason} for name, reason in outcome.ignored.items()],
        'evictions': [
            _entry(eviction)
            | {
                'fits_on': eviction.destination,
                'cpu_cores': round(eviction.usage.cpu, 3),
                'memory_bytes': round(eviction.usage.memory),
                'gpu_seconds': round(eviction.gpu_seconds),
            }
            for node in outcome.hot
            for eviction in node.evictions
        ],
        'skipped': [_entry(skip) for node in outcome.hot for skip in node.skipped],
    }


def _show_node(page: Terminal, node: HotNode, applied: bool) -> None:
    changes = (f'{name} {a:.1f}% -> {b:.1f}%' for name, a, b in zip(NAMES, node.before, node.after, strict=True))
    verdict, colour = ('target reached', 'green') if node.target_reached else ('above target', 'yellow')
    page.line(f'{node.name}: {", ".join(changes)}, {verdict}', style=f'bold {colour}')
    page.line()
    if node.evictions:
        rows = (
            (
                f'{e.pod.namespace}/{e.pod.name}',
                f'{e.usage.cpu:.2f}',
                quantity('memory', e.usage.memory),
                f'{e.gpu_seconds / 3600:.2f}' if e.gpu_seconds else '-',
                e.destination,
            )
            for e in node.evictions
        )
        headers = ('Evicted' if applied else 'Would evict', '>Cores', '>Memory', '>GPU-hours', 'Fits on')
        page.columns(headers, rows)
        page.line()
    if node.skipped:
        stays = sorted((skip.reason, f'{skip.pod.namespace}/{skip.pod.name}') for skip in node.skipped)
        page.columns(('Stays', 'Why'), ((name, reason) for reason, name in stays))
        page.line()


def _summary(outcome: Outcome, policy: Policy) -> str:
    evictions = counted(sum(len(node.evictions) for node in outcome.hot), 'pod')
    if not outcome.hot:
        limits = f'CPU {policy.threshold.cpu:g}%, memory {policy.threshold.memory:g}%'
        calm = f'{counted(outcome.measured, "node")} measured, none at a threshold ({limits}).'
        return 'Nothing was evicted.' if outcome.problem else calm
    hot = f'{len(outcome.hot)} of {counted(outcome.measured, "node")} hot.'
    if outcome.applied:
        return f'{hot} Evicted {evictions}.'
    if any(node.evictions for node in outcome.hot):
        return f'{hot} Dry run: add --apply to evict {evictions}.'
    return f'{hot} Dry run: nothing to evict.'


def show(outcome: Outcome, policy: Policy, dated: bool) -> None:
    page = Terminal()
    if dated:
        page.line(time.strftime('--- %Y-%m-%d %H:%M:%S %Z'), style='dim')
    for node in outcome.hot:
        _show_node(page, node, outcome.applied)
    by_reason = defaultdict(list)
    for name, reason in outcome.ignored.items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        page.line(f'Ignored {some(names, _NAMES_SHOWN)}: {reason}.', style='yellow')
    page.line(_summary(outcome, policy))
