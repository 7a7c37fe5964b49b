"""`kueue-check rebalance`: its options, and the loop."""

import argparse
import sys
import time

from ...kube.client import Client
from ...rebalance.history import DEFAULT_CONFIGMAP
from ...rebalance.load import CLUSTER_LABEL, MAX_AGE, LoadSource
from ...rebalance.policy import NAMES, Load, Policy
from ...rebalance.prometheus import Prometheus
from ...rebalance.run import Rebalancer
from ...text import printable
from .. import values
from ..cluster import add_cluster_arguments, cluster_credentials
from ..render.output import print_json
from ..render.rebalance import as_json, show

_DEFAULT = Policy()
_TARGET_GAP = _DEFAULT.threshold.cpu - _DEFAULT.target.cpu
_SWITCHES = {
    'evict_local_storage_pods': 'pods with local storage, whose data is lost',
    'evict_pvc_pods': 'pods with a PersistentVolumeClaim',
    'evict_gang_pods': 'single pods of a gang',
    'evict_last_attempts': 'pods whose eviction fails their Job',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = '%(prog)s --prometheus-url URL [--apply] [options]'
    parser.add_argument('--apply', action='store_true', help='evict; without it the plan is only printed')
    parser.add_argument('--interval', type=values.pause, metavar='TIME', help='repeat with this pause, such as 5m')
    add_cluster_arguments(parser)

    add = parser.add_argument_group('load').add_argument
    add('--prometheus-url', required=True, metavar='URL', help='Prometheus, or a service with its query API')
    add('--prometheus-token-file', metavar='FILE', help='a bearer token to send')
    add('--prometheus-ca-file', metavar='FILE', help='default: the public certificate authorities')
    add('--cluster-id', type=values.text, metavar='VALUE', help='read only the series of this cluster')
    add('--cluster-label', default=CLUSTER_LABEL, metavar='NAME', help='the label that holds it (default: %(default)s)')
    add(
        '--max-age',
        type=values.seconds,
        default=MAX_AGE,
        metavar='TIME',
        help='older load is stale (default: %(default)ss)',
    )
    for flag, name, default in zip(Load._fields, NAMES, _DEFAULT.threshold, strict=True):
        start, stop = f'evict from a node at this {name} use', f'until it is down to this (default: {_TARGET_GAP} less)'
        add(
            f'--{flag}-threshold',
            type=values.percent,
            default=default,
            metavar='PCT',
            help=f'{start} (default: {default})',
        )
        add(f'--{flag}-target', type=values.percent, metavar='PCT', help=stop)

    add = parser.add_argument_group('limits').add_argument
    for name, meaning in (('max_per_node', 'evictions from one node in a run'), ('max_per_run', 'evictions in a run')):
        add(
            _flag(name),
            type=values.count,
            default=getattr(_DEFAULT, name),
            metavar='N',
            help=f'{meaning} (default: %(default)s)',
        )
    for name, whom in (('cooldown', "the owner's other pods"), ('settle', 'the node')):
        default = getattr(_DEFAULT, name)
        meaning = f'after an eviction, spare {whom} this long (default: {default / 60:g}m)'
        add(_flag(name), type=values.seconds, default=default, metavar='TIME', help=meaning)
    meaning = 'where evictions are remembered (default: %(default)s)'
    add('--state-configmap', type=values.namespaced, default=DEFAULT_CONFIGMAP, metavar='NAMESPACE/NAME', help=meaning)

    add = parser.add_argument_group('which pods').add_argument
    meaning = 'spare their pods; may be repeated'
    add('--exclude-namespace', type=values.namespaces, action='extend', default=[], metavar='NAME[,NAME]', help=meaning)
    add('--evict-owner-kind', action='append', default=[], metavar='KIND', help='also evict its pods; may be repeated')
    for name, pods in _SWITCHES.items():
        add(_flag(name), action='store_true', help=f'also evict {pods}')


def _flag(name: str) -> str:
    return '--' + name.replace('_', '-')


def _policy(args: argparse.Namespace) -> Policy:
    threshold = Load(args.cpu_threshold, args.memory_threshold)
    targets = zip(threshold, (args.cpu_target, args.memory_target), strict=True)
    return Policy(
        threshold,
        Load(*(max(start - _TARGET_GAP, 0) if stop is None else stop for start, stop in targets)),
        excluded_namespaces=frozenset(args.exclude_namespace),
        owner_kinds=frozenset(args.evict_owner_kind),
        **{name: getattr(args, name) for name in ('max_per_node', 'max_per_run', 'cooldown', 'settle', *_SWITCHES)},
    )


def main(args: argparse.Namespace) -> int:
    policy = _policy(args)
    prometheus = Prometheus(args.prometheus_url, args.prometheus_token_file, args.prometheus_ca_file)
    source = LoadSource(prometheus, args.cluster_id, args.cluster_label, args.max_age)
    rebalancer = Rebalancer(Client(cluster_credentials(args)), source, policy, '/'.join(args.state_configmap))
    while True:
        outcome = rebalancer.run(args.apply)
        if args.json:
            print_json(as_json(outcome))
        else:
            show(outcome, policy, dated=bool(args.interval))
        sys.stdout.flush()
        if outcome.problem:
            print(f'error: {printable(str(outcome.problem))}', file=sys.stderr)
        if not args.interval:
            return 1 if outcome.problem else 0
        time.sleep(args.interval)
