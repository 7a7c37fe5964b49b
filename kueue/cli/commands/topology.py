"""`kueue-check topology`: what is free, held and unusable in each rack and node."""

import argparse
from contextlib import closing
from http import HTTPStatus

from ...analysis.admission.model import AdmissionModel
from ...analysis.topology_report import topology_report
from ...kube.errors import ApiError
from ...model.queues import QueueKind, Queues
from ...problem import Problem
from .. import values
from ..cluster import add_cluster_arguments, cluster_client
from ..reader import ClusterReader, suggestion
from ..render.output import Terminal, print_json
from ..render.topology import show_topology

_RIGHTS = 'Ask for the right to list clusterqueues, resourceflavors, topologies, nodes, pods and all workloads.'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--flavor', type=values.name, metavar='NAME', help='only this ResourceFlavor')
    parser.add_argument('--domain', type=values.name, metavar='NAME', help='only this block, rack or node')
    parser.add_argument('--resource', type=values.text, metavar='NAME', help="default: the flavor's GPUs")
    parser.add_argument('--all', action='store_true', help='show every domain, however many there are')
    add_cluster_arguments(parser)


def main(args: argparse.Namespace) -> int:
    with closing(cluster_client(args)) as client:
        reader = ClusterReader(client, all_queue_objects=True)
        _check_flavors(reader.queues, args.flavor)
        if reader.queues.uses_topology:
            _read_nodes(reader)
        report = topology_report(AdmissionModel(reader.view()), args.flavor, args.resource, args.domain, reader.notes())
    if args.json:
        print_json(report)
    else:
        show_topology(Terminal(), report, args.all)
    return 0


def _check_flavors(queues: Queues, chosen: str | None) -> None:
    if QueueKind.CLUSTER_QUEUES in queues.unread and not queues.flavors:
        raise Problem(queues.unread[QueueKind.CLUSTER_QUEUES], _RIGHTS)
    if QueueKind.FLAVORS in queues.unread:
        raise Problem(queues.unread[QueueKind.FLAVORS], _RIGHTS)
    if QueueKind.TOPOLOGIES in queues.unread and queues.uses_topology:
        raise Problem(queues.unread[QueueKind.TOPOLOGIES], _RIGHTS)
    if chosen and chosen not in queues.flavors:
        remedy = suggestion(chosen, queues.flavors) + 'Leave out --flavor to see them all.'
        raise Problem(f'Found no ResourceFlavor {chosen}', remedy)
    if chosen and not queues.flavors[chosen].topology:
        raise Problem(f'The flavor {chosen} names no Topology, so it has no domains', '`queues` shows its quota.')


def _read_nodes(reader: ClusterReader) -> None:
    try:
        reader.require_nodes()
    except ApiError as error:
        if error.code != HTTPStatus.FORBIDDEN:
            raise
        raise Problem(error.cause, _RIGHTS) from None
