"""`kueue-check fits`: what Kueue would do with the jobs and the changed queues of a file. It writes nothing."""

import argparse
from contextlib import closing

from ...analysis.admission.model import AdmissionModel
from ...analysis.fits.changes import QueueChanges
from ...analysis.fits.report import FitsReport
from ...analysis.fits.verdicts import fits_report
from ...kube.client import Client
from ...model.queues import QueueKind
from ...problem import Problem
from ...sources.manifests import Defaults, ManifestSet, propose
from ...text import some
from .. import values
from ..cluster import add_cluster_arguments, cluster_client
from ..reader import ClusterReader
from ..render.fits import show_fits
from ..render.output import Terminal, print_json

_DEFAULT_NAMESPACE = 'default'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '-f',
        '--filename',
        action='append',
        required=True,
        metavar='FILE',
        help='Jobs, JobSets, Pods, Workloads and changed queues, in YAML or JSON; - is standard input; may be repeated',
    )
    parser.add_argument(
        '-n', '--namespace', type=values.namespace, help="for objects that name none; default: the context's"
    )
    add_cluster_arguments(parser)


def main(args: argparse.Namespace) -> int:
    manifests = ManifestSet.read(args.filename)
    for job in manifests.jobs:
        if args.namespace and job.namespace not in (None, args.namespace):
            raise Problem(
                f'The {job.kind} {job.name} names the namespace {job.namespace}, and --namespace is {args.namespace}',
                'Leave out one of them.',
            )
    with closing(cluster_client(args)) as client:
        report = _report(client, manifests, args.namespace or client.namespace or _DEFAULT_NAMESPACE)
    if args.json:
        print_json(report)
    else:
        show_fits(Terminal(), report)
    return 0


def _report(client: Client, manifests: ManifestSet, namespace: str) -> FitsReport:
    namespaces = {job.namespace or namespace for job in manifests.jobs}
    reader = ClusterReader(client, more_namespaces=namespaces, all_queue_objects=bool(manifests.changes))
    if manifests.changes and QueueKind.CLUSTER_QUEUES in reader.queues.unread:
        raise Problem(reader.queues.unread[QueueKind.CLUSTER_QUEUES], 'Ask for the right to list clusterqueues.')
    changes = QueueChanges(reader.queues, manifests.queue_objects(namespace))
    reader.queues = changes.after

    defaults = Defaults(client, reader.kueue_version, manifests.defaults, namespace)
    jobs = [propose(job, namespace, defaults, reader.queues, client.now()) for job in manifests.jobs]
    routes = {(job.workload.namespace, job.workload.local_queue) for job in jobs if not job.refusal}
    wanted = changes.affected_cluster_queues() | {name for key, name in reader.queues.routes.items() if key in routes}
    reader.read_users_of(wanted)
    reader.read_nodes(wanted)

    notes = reader.notes()
    if defaults.unread:
        notes.append(f'You may not list these kinds, so their defaults are left out: {some(defaults.unread)}.')
    if manifests.skipped:
        skipped = some(f'{each.kind} {each.name}' for each in manifests.skipped)
        notes.append(f'Skipped what has no bearing on admission: {skipped}.')
    return fits_report(AdmissionModel(reader.view()), jobs, changes, notes)
