"""`kueue-check queues`: the cohort tree, and the quota and the waiting jobs of each ClusterQueue."""

import argparse
from contextlib import closing

from ...analysis.admission.model import AdmissionModel
from ...analysis.queues_report import QueuesReport, cluster_queue_names, queues_report
from ...problem import Problem
from ...text import some
from .. import values
from ..backlogs import Backlogs
from ..cluster import add_cluster_arguments, cluster_client
from ..reader import ClusterReader, suggestion
from ..render.output import Terminal, print_json
from ..render.queues import show_queues
from ..watch import add_watch_argument, watch, watch_json

_JOBS_LISTED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '-n', '--namespace', type=values.namespace, help="only this namespace's jobs, and the queues they use"
    )
    parser.add_argument('-q', '--cluster-queue', default='', metavar='NAME', help='only this ClusterQueue')
    parser.add_argument(
        '--top',
        type=values.count,
        metavar='N',
        help=f'waiting jobs to list per queue (default: {_JOBS_LISTED}, or all with --json)',
    )
    parser.add_argument('--resource', type=values.text, metavar='NAME', help='the one to draw trees in (default: GPUs)')
    add_watch_argument(parser)
    add_cluster_arguments(parser)


def main(args: argparse.Namespace) -> int:
    with closing(cluster_client(args)) as client:
        reader = ClusterReader(client, args.namespace)
        _read(reader, args)

        def draw(page: Terminal) -> None:
            show_queues(page, _report(reader, args), args.namespace, args.resource)

        if args.watch:
            return watch_json(reader, lambda: _report(reader, args)) if args.json else watch(reader, draw)
        if args.json:
            print_json(_report(reader, args))
        else:
            draw(Terminal())
    return 0


def _read(reader: ClusterReader, args: argparse.Namespace) -> None:
    """Read what the flags ask about, and check that it exists."""
    only, namespace = args.cluster_queue, args.namespace
    chosen = {only} if only else cluster_queue_names(reader.view(), namespace) if namespace else None
    if chosen is None:
        reader.read_all()
    else:
        reader.read_users_of(chosen)
    if only and only not in (names := cluster_queue_names(reader.view(), namespace)):
        raise Problem(
            f'Found no ClusterQueue {only}' + (f' that namespace {namespace} uses' if namespace else ''),
            suggestion(only, [name for name in names if name]) + 'Leave out --cluster-queue to see them all.',
        )
    resources = {resource for queue in reader.queues.cluster_queues.values() for resource, _ in queue.quotas}
    if args.resource and resources and args.resource not in resources:
        raise Problem(f'No ClusterQueue has quota for {args.resource}', f'Choose from {some(resources)}.')
    # Nodes and pods are the largest lists of all, and matter here only for the causes and estimates of waiting jobs.
    reader.read_nodes(chosen if args.watch else reader.queues_with_waiting_jobs(chosen))


def _report(reader: ClusterReader, args: argparse.Namespace) -> QueuesReport:
    model = AdmissionModel(reader.view())
    names = {args.cluster_queue} if args.cluster_queue else cluster_queue_names(model.view, args.namespace)
    backlogs = Backlogs(None if args.watch else reader.client, model, args.namespace, reader.partial)
    most_jobs = _JOBS_LISTED if args.top is None and not args.json else args.top
    return queues_report(model, backlogs.of, names, args.namespace, most_jobs, reader.notes())
