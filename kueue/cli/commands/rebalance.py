"""`kueue-check rebalance`: its options, and the loop that repeats a run."""

import argparse
import contextlib
import re
import signal
import time
from collections.abc import Iterator

from ...kube.client import Client
from ...model.load import RESOURCE_LABELS, Load
from ...model.selectors import Requirement, Selector
from ...problem import Problem
from ...rebalance.history import DEFAULT_CONFIGMAP
from ...rebalance.planner.policy import Policy
from ...rebalance.read import LoadSource
from ...rebalance.report import build_report
from ...rebalance.run import Rebalancer
from ...sources.metrics_server import DEFAULT_SAMPLE_INTERVAL, DEFAULT_SAMPLES, MetricsServerLoad
from ...sources.prometheus import Prometheus
from ...sources.prometheus_load import DEFAULT_CLUSTER_LABEL, PrometheusLoad
from .. import values
from ..cluster import add_cluster_arguments, cluster_client
from ..render.output import flush_output, print_error, print_json, show_progress
from ..render.rebalance import show

_DEFAULT = Policy()
_TARGET_GAP = _DEFAULT.threshold.cpu - _DEFAULT.target.cpu
_DEFAULT_MAX_AGE = 180

# These fields of Policy have a flag of the same name. Each comes with its help.
_COUNTS = {
    'max_per_node': 'evictions from one node in a run',
    'max_per_run': 'evictions in a run',
    'max_per_owner': 'evictions among the pods of one owner in a run',
}
_TIMES = {
    'cooldown': "after an eviction, spare the owner's other pods this long",
    'settle': 'after an eviction, spare the node this long',
    'wait': 'the longest that a run waits for replacements, all together',
}
_SWITCHES = {
    'evict_local_storage_pods': 'also evict pods with local storage, whose data is lost',
    'evict_pvc_pods': 'also evict pods with a PersistentVolumeClaim',
    'evict_gang_pods': 'also evict single pods of a gang',
    'evict_last_attempts': 'also evict pods whose eviction may fail their job',
    'evict_last_replicas': 'also evict pods that have no other ready replica',
    'evict_requeued_pods': 'also evict pods whose replacement would have to wait in Kueue',
    'evict_time_limited_pods': 'also evict pods of jobs with a time limit, if they have time to redo their work',
    'ignore_do_not_disrupt_durations': 'also evict pods whose karpenter.sh/do-not-disrupt time has not run out',
    'assume_nonzero_exit': 'also evict pods of Jobs that have not opted in, trusting that none exits with 0 on SIGTERM',
}
_NEED_PROMETHEUS = (
    'prometheus_token_file',
    'prometheus_ca_file',
    'prometheus_header',
    'prometheus_header_file',
    'cluster_id',
)

_KEY, _VALUE = r'[A-Za-z0-9][-A-Za-z0-9_./]*', r'[-A-Za-z0-9_.]*'
_EQUALITY = re.compile(rf'({_KEY})\s*(==|!=|=)\s*({_VALUE})')
_MEMBERSHIP = re.compile(rf'({_KEY})\s+(in|notin)\s*\(([-A-Za-z0-9_.,\s]+)\)')
_EXISTENCE = re.compile(rf'(!?)\s*({_KEY})')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = '%(prog)s [--prometheus-url URL] [--apply] [options]'
    parser.add_argument('--apply', action='store_true', help='evict; without it the plan is only printed')
    parser.add_argument('--interval', type=values.pause, metavar='TIME', help='repeat with this pause, such as 5m')
    add_cluster_arguments(parser)
    _add_load_arguments(parser)
    _add_policy_arguments(parser)


def _add_load_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group('load').add_argument
    add('--prometheus-url', metavar='URL', help='Prometheus, or a service with its query API (default: metrics-server)')
    add('--prometheus-token-file', metavar='FILE', help='a bearer token to send')
    add('--prometheus-ca-file', metavar='FILE', help='default: the public certificate authorities')
    meaning = "a header to send, such as 'X-Scope-OrgID: team-a'; may be repeated"
    add('--prometheus-header', action='append', default=[], metavar='HEADER', help=meaning)
    meaning = 'secret headers to send, one a line; may be repeated'
    add('--prometheus-header-file', action='append', default=[], metavar='FILE', help=meaning)
    add('--cluster-id', type=values.text, metavar='VALUE', help='read only the series of this cluster')
    meaning = 'the label that holds it (default: %(default)s)'
    add('--cluster-label', default=DEFAULT_CLUSTER_LABEL, metavar='NAME', help=meaning)
    meaning = 'samples to take from metrics-server (default: %(default)s)'
    add('--samples', type=values.count, default=DEFAULT_SAMPLES, metavar='N', help=meaning)
    meaning = 'the time between them (default: %(default)ss)'
    add('--sample-interval', type=values.seconds, default=DEFAULT_SAMPLE_INTERVAL, metavar='TIME', help=meaning)
    meaning = 'older load is stale (default: %(default)ss)'
    add('--max-age', type=values.seconds, default=_DEFAULT_MAX_AGE, metavar='TIME', help=meaning)


def _add_policy_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group('which nodes').add_argument
    meaning = 'relieve only these nodes, written as for kubectl -l'
    add('--node-selector', type=_label_selector, action='extend', default=[], metavar='SELECTOR', help=meaning)
    for field, label, default in zip(Load._fields, RESOURCE_LABELS, _DEFAULT.threshold, strict=True):
        meaning = f'evict from a node at this {label} use (default: %(default)s)'
        add(f'--{field}-threshold', type=values.percent, default=default, metavar='PCT', help=meaning)
        meaning = f'until it is down to this (default: {_TARGET_GAP} less)'
        add(f'--{field}-target', type=values.percent, metavar='PCT', help=meaning)

    add = parser.add_argument_group('limits').add_argument
    for name, meaning in _COUNTS.items():
        default = getattr(_DEFAULT, name)
        add(_flag(name), type=values.count, default=default, metavar='N', help=f'{meaning} (default: {default})')
    for name, meaning in _TIMES.items():
        default = getattr(_DEFAULT, name)
        meaning = f'{meaning} (default: {default / 60:g}m)'
        add(_flag(name), type=values.seconds, default=default, metavar='TIME', help=meaning)
    meaning = 'where evictions are remembered (default: %(default)s)'
    add('--state-configmap', type=values.namespaced, default=DEFAULT_CONFIGMAP, metavar='NAMESPACE/NAME', help=meaning)

    add = parser.add_argument_group('which pods').add_argument
    meaning = 'spare their pods; may be repeated'
    add('--exclude-namespace', type=values.namespaces, action='extend', default=[], metavar='NAME[,NAME]', help=meaning)
    add('--evict-owner-kind', action='append', default=[], metavar='KIND', help='also evict its pods; may be repeated')
    for name, meaning in _SWITCHES.items():
        add(_flag(name), action='store_true', help=meaning)

    add = parser.add_argument_group('where replacements go').add_argument
    add('--no-taint', action='store_true', help='never taint a node to steer the scheduler, even if the role may')
    add('--no-prediction', action='store_true', help='evict if a cool node has room, wherever the scheduler may put it')


def _flag(name: str) -> str:
    return '--' + name.replace('_', '-')


def _label_selector(text: str) -> Selector:
    """Parses a selector as kubectl's -l takes it. A comma inside brackets does not end a requirement."""
    requirements = []
    for part in map(str.strip, re.split(r',(?![^(]*\))', text)):
        if match := _EQUALITY.fullmatch(part):
            requirements.append(Requirement(match[1], 'NotIn' if match[2] == '!=' else 'In', (match[3],)))
        elif match := _MEMBERSHIP.fullmatch(part):
            listed = tuple(map(str.strip, match[3].split(',')))
            requirements.append(Requirement(match[1], 'In' if match[2] == 'in' else 'NotIn', listed))
        elif match := _EXISTENCE.fullmatch(part):
            requirements.append(Requirement(match[2], 'DoesNotExist' if match[1] else 'Exists'))
        else:
            raise argparse.ArgumentTypeError(f'{text!r} is not a label selector, such as pool=gpu or "zone in (a,b)"')
    return tuple(requirements)


def _policy(args: argparse.Namespace) -> Policy:
    threshold = Load(args.cpu_threshold, args.memory_threshold)
    targets = zip(threshold, (args.cpu_target, args.memory_target), strict=True)
    return Policy(
        threshold=threshold,
        target=Load(*(max(start - _TARGET_GAP, 0) if stop is None else stop for start, stop in targets)),
        node_selector=tuple(args.node_selector),
        predict=not args.no_prediction,
        taint=not args.no_taint,
        excluded_namespaces=frozenset(args.exclude_namespace),
        owner_kinds=frozenset(args.evict_owner_kind),
        **{name: getattr(args, name) for name in (*_COUNTS, *_TIMES, *_SWITCHES)},
    )


def _load_source(args: argparse.Namespace, client: Client, policy: Policy) -> LoadSource:
    if args.prometheus_url is None:
        if given := [name for name in _NEED_PROMETHEUS if getattr(args, name)]:
            raise Problem(f'{_flag(given[0])} needs --prometheus-url', 'Add that, or drop it to read metrics-server.')
        return MetricsServerLoad(client, args.max_age, policy.is_hot, args.samples, args.sample_interval)
    prometheus = Prometheus(
        args.prometheus_url,
        args.prometheus_token_file,
        args.prometheus_ca_file,
        args.prometheus_header,
        args.prometheus_header_file,
    )
    return PrometheusLoad(prometheus, args.max_age, args.cluster_id, args.cluster_label)


@contextlib.contextmanager
def _interrupted_by_signals() -> Iterator[None]:
    """Lets a stopped pod or a closed terminal unwind the run as Ctrl-C does, so that it still removes its taints."""
    # Windows has no SIGHUP, and under nohup it stays ignored.
    fatal = [s for s in signal.Signals if s.name in ('SIGTERM', 'SIGHUP') and signal.getsignal(s) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def main(args: argparse.Namespace) -> int:
    policy = _policy(args)
    with contextlib.closing(cluster_client(args)) as client, _interrupted_by_signals():
        rebalancer = Rebalancer(client, _load_source(args, client, policy), policy, '/'.join(args.state_configmap))
        while True:
            show_progress('Measuring the load' + (' and evicting...' if args.apply else '...'))
            report = build_report(rebalancer.run(args.apply))
            show_progress('')
            if args.json:
                print_json(report)
            else:
                show(report, policy.threshold, dated=bool(args.interval))
            flush_output()
            if report.error:
                print_error(report.error)
            if not args.interval:
                return 1 if report.error else 0
            time.sleep(args.interval)
