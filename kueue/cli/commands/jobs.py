"""`kueue-check jobs`: every unfinished job, with the stuck ones first."""

import argparse
from contextlib import closing

from ...analysis.admission.model import AdmissionModel
from ...analysis.jobs import JobFilter, JobsReport, list_jobs
from ...analysis.waits import WaitAnalysis
from ...model.queues import QueueKind
from ...model.workload import JobState
from ...problem import Problem
from .. import values
from ..cluster import add_cluster_arguments, cluster_client
from ..job_pods import SuspectPods
from ..label_selector import label_selector
from ..reader import ClusterReader, suggestion
from ..render.jobs import show_jobs
from ..render.output import Terminal, print_json
from ..watch import add_watch_argument, watch, watch_json

_STATES = [state for state in JobState if state is not JobState.FINISHED]
_MOST_ROWS_WATCHED = 200  # No screen shows more, and each frame would pay for the rest.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the filters, and how to reach the cluster."""
    parser.add_argument('-n', '--namespace', type=values.namespace, metavar='NAME', help='only this namespace')
    parser.add_argument(
        '-q',
        '--queue',
        '--cluster-queue',
        type=values.name,
        metavar='NAME',
        help='only this ClusterQueue or LocalQueue',
    )
    parser.add_argument(
        '--state', type=_states, action='extend', default=[], help=f'only these, with commas: {", ".join(_STATES)}'
    )
    parser.add_argument(
        '-l',
        '--selector',
        '--label',
        type=label_selector,
        action='extend',
        default=[],
        metavar='SELECTOR',
        help='only jobs with these labels on their Workload or pod template, as in user=ana',
    )
    parser.add_argument('--stuck', action='store_true', help='only jobs that need a person')
    add_watch_argument(parser)
    add_cluster_arguments(parser)


def main(args: argparse.Namespace) -> int:
    """List the jobs once, or until Ctrl-C."""
    wanted = JobFilter(args.namespace, args.queue, frozenset(args.state), tuple(args.selector), args.stuck)
    with closing(cluster_client(args)) as client:
        reader = ClusterReader(client, wanted.namespace, label_keys=tuple(term.key for term in wanted.labels))
        _read(reader, wanted)
        pods = SuspectPods(client)

        def report() -> JobsReport:
            view = reader.view()
            jobs = list_jobs(WaitAnalysis(AdmissionModel(view)), wanted, pods.of(wanted.select(view)))
            return JobsReport(jobs, reader.outage, reader.notes() + pods.notes)

        if args.watch and args.json:
            return watch_json(reader, report)
        if args.watch:
            return watch(reader, lambda page: show_jobs(page, report(), _MOST_ROWS_WATCHED))
        if args.json:
            print_json(report())
        else:
            show_jobs(Terminal(), report())
    return 0


def _states(text: str) -> list[JobState]:
    names = [name.strip().lower().replace('-', '_') for name in text.split(',')]
    if unknown := [name for name in names if name not in _STATES]:
        raise argparse.ArgumentTypeError(f'{unknown[0]!r} is not one of {", ".join(_STATES)}')
    return list(map(JobState, names))


def _read(reader: ClusterReader, wanted: JobFilter) -> None:
    """Read the wanted jobs, and those that their causes depend on."""
    queues = reader.queues
    if wanted.namespace:
        used = {name for (namespace, _), name in queues.routes.items() if namespace == wanted.namespace}
        reader.read_users_of(used)
        reader.read_nodes(used)
    else:
        reader.read_all()
        reader.read_nodes()
    if wanted.queue and queues.unread.keys().isdisjoint((QueueKind.CLUSTER_QUEUES, QueueKind.LOCAL_QUEUES)):
        known = {*queues.cluster_queues, *(name for _, name in queues.routes)}
        known |= {name for job in reader.workloads.values() for name in (job.local_queue, job.cluster_queue) if name}
        if wanted.queue not in known:
            remedy = f'{suggestion(wanted.queue, known)}`kueue-check queues` lists them.'
            raise Problem(f'There is no ClusterQueue or LocalQueue named {wanted.queue}', remedy)
