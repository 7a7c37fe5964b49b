"""`kueue-check why`: why one job waits or is stuck, behind whom, and until about when."""

import argparse
from contextlib import closing, suppress
from typing import NamedTuple

from ...analysis.admission.model import AdmissionModel
from ...analysis.pod_health import PodHealth, has_pods_to_read
from ...analysis.why.explain import Evidence, explain
from ...analysis.why.find import find_by_name, find_by_pods
from ...analysis.why.no_workload import explain_missing_workload
from ...analysis.why.report import WhyReport
from ...kube.errors import ApiError
from ...model.workload import JobState, Workload
from ...problem import Problem
from ...sources.job_lookup import JOB_KINDS, QUEUE_LABEL, find_job
from ...sources.job_pods import JobPodReader, read_warnings
from ...sources.rebalancer_events import read_rebalancer_evictions
from .. import values
from ..backlogs import Backlogs
from ..cluster import add_cluster_arguments, cluster_client
from ..reader import ClusterReader, suggestion
from ..render.output import Terminal, print_json
from ..render.why import show_why

# As kubectl takes them: "job", "jobs" and "job.batch" are all a Job.
_KINDS = {f'{kind.lower()}{plural}': kind for kind in (*JOB_KINDS, 'Workload') for plural in ('', 's')}
_KINDS |= {'deploy': 'Deployment', 'po': 'Pod', 'sts': 'StatefulSet', 'wl': 'Workload'}


class _Target(NamedTuple):
    namespace: str
    name: str
    kind: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the job's name, and how to reach the cluster."""
    parser.add_argument(
        'job',
        type=values.text,
        metavar='[NAMESPACE/]NAME',
        help='a job, its Workload, one of its pods, or a Deployment; with -n, also KIND/NAME',
    )
    parser.add_argument('-n', '--namespace', type=values.namespace, metavar='NAME', help="the job's namespace")
    parser.set_defaults(refuse=parser.error)
    add_cluster_arguments(parser)


def main(args: argparse.Namespace) -> int:
    """Explain the job. Any answer is a success, and a job without a Workload is a Problem."""
    try:
        target = _parse_target(args.job, args.namespace)
    except argparse.ArgumentTypeError as error:
        args.refuse(str(error))
    with closing(cluster_client(args)) as client:
        report = _answer(ClusterReader(client, target.namespace), target)
    if args.json:
        print_json(report)
    else:
        show_why(Terminal(), report)
    return 0


def _parse_target(text: str, namespace: str | None) -> _Target:
    if namespace is None:
        if '/' not in text:
            raise argparse.ArgumentTypeError(f'{text!r} needs a namespace, as in team-a/train or -n team-a train')
        return _Target(*values.namespaced(text))
    prefix, slash, name = text.rpartition('/')
    kind = _KINDS.get(prefix.partition('.')[0].lower())
    if slash and prefix != namespace and kind is None:
        raise argparse.ArgumentTypeError(f'{prefix!r} is neither the namespace {namespace} nor a kind of job')
    return _Target(namespace, values.name(name), None if prefix == namespace else kind)


def _answer(reader: ClusterReader, target: _Target) -> WhyReport:
    client, pod_reader = reader.client, JobPodReader(reader.client)
    job, *others = _find(reader, pod_reader, target)
    _read_rivals(reader, job)
    view = reader.view()
    job = view.workload(job.uid) or job  # The view adds what the job's variants and slices say.
    backlogs = Backlogs(client, AdmissionModel(view), target.namespace, reader.partial)
    evidence = Evidence(reader.workloads, others, outage=reader.outage, notes=reader.notes())
    if job.wait:
        evidence.backlog = backlogs.of(view.cluster_queue_of(job), (job.namespace, job.local_queue))
    if has_pods_to_read(job):
        try:
            evidence.pods = PodHealth(pod_reader.namespace(job.namespace))
        except ApiError as error:
            evidence.notes.append(f'Its pods could not be read. {error.cause}')
    if job.state is JobState.DEACTIVATED:
        evidence.warning = read_warnings(client, job.namespace).get(job.uid)
    with suppress(ApiError):  # Few tenants may list events, and few clusters run the rebalancer.
        uids = [job.uid, *job.group_pod_uids, *([job.owner.uid] if job.owner and job.owner.uid else [])]
        evidence.rebalanced = read_rebalancer_evictions(client, job.namespace, uids)
    return explain(job, backlogs.waits, evidence)


def _read_rivals(reader: ClusterReader, job: Workload) -> None:
    """Read the jobs that compete with this one, if it waits or one of them has preempted it."""
    cluster_queue = job.cluster_queue or reader.queues.routes.get((job.namespace, job.local_queue or ''))
    if job.wait or (job.eviction and job.eviction.preemptor_uid):
        reader.read_users_of([cluster_queue])
    if job.wait and job.reserved_at is None:
        reader.read_nodes([cluster_queue])


def _find(reader: ClusterReader, pod_reader: JobPodReader, target: _Target) -> list[Workload]:
    """Return the Workloads that the name stands for, the best match first, or raise the reason why there is none."""
    (namespace, name, kind), workloads = target, reader.workloads
    if found := find_by_name(workloads, name, kind):
        return found
    if f'{namespace}/{name}' in reader.unreadable:
        raise Problem(f'The Workload {namespace}/{name} cannot be read', 'Look at it with kubectl get -o yaml.')
    if kind != 'Workload':
        with suppress(ApiError):
            pod = pod_reader.named(namespace, name) if workloads and kind in (None, 'Pod') else None
            pods = [pod] if pod else pod_reader.namespace(namespace).pods if workloads else []
            if found := find_by_pods(workloads, pods, name, kind):
                return found
        if job := find_job(reader.client, namespace, name, kind):
            raise explain_missing_workload(job, bool(reader.outage), bool(workloads))
    down = f' {reader.outage}' if reader.outage else ''
    if not workloads:
        raise Problem(f'Namespace {namespace} has no Workloads', f'Check the namespace and the context.{down}')
    names = {known.name for job in workloads.values() for known in (job, job.owner) if known}
    raise Problem(
        f'Namespace {namespace} has no Workload named {name}, and no job or pod of that name that you may read',
        f'{suggestion(name, names)}A job has a Workload only if it has the label {QUEUE_LABEL}.{down}',
    )
