"""`kueue-check why`: why one job waits, behind whom, and until about when."""

import argparse
from collections import Counter
from contextlib import closing

from ...kube.client import Client, Json
from ...problem import Problem
from ...workloads.causes import CAUSES, QUEUED, read_flavors
from ...workloads.position import NEVER_FITS
from ...workloads.record import Workload
from ...workloads.turnover import FEWEST
from ...workloads.wording import PREEMPTOR
from .. import values
from ..backlog import Backlog, Backlogs, identity_json, since, total_json, waiting_json
from ..cluster import add_cluster_arguments, cluster_credentials
from ..reader import OneShotReader, suggestion
from ..render import why as why_report
from ..render.layout import short_name
from ..render.output import print_json

_AHEAD_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'job', type=values.namespaced, metavar='NAMESPACE/NAME', help='a Workload, or the job that owns it'
    )
    add_cluster_arguments(parser)


def main(args: argparse.Namespace) -> int:
    with closing(Client(cluster_credentials(args))) as client:
        answer = _answer(client, *args.job)
    (print_json if args.json else why_report.show)(answer)
    return 0


def _answer(client: Client, namespace: str, name: str) -> Json:
    survey = OneShotReader(client, namespace)
    job, *others = _find(survey, namespace, name)
    if job.cause or PREEMPTOR.match(job.eviction_message):
        survey.read_users_of(_queues_involved(survey, job))
    tracker = survey.tracker()
    job = tracker.jobs[job.uid].workload if job.uid in tracker.jobs else survey.workloads[job.uid]
    cluster_queue = job.cluster_queue or tracker.cluster.route(namespace, job.queue)
    state, entered = _state(job)
    answer = {
        **identity_json(job),
        'priority_class': job.priority_class or None,
        'cluster_queue': cluster_queue or None,
        'state': state,
        'state_seconds': max(round(client.now() - entered), 0) if entered else None,
        'run_seconds': job.past_run
        + (max(round((job.finished or client.now()) - job.admitted), 0) if job.admitted else 0),
        'finish': {'outcome': job.outcome, 'reason': job.finish_reason, 'message': job.finish_message}
        if job.finished
        else None,
        'wait': None,
        'evictions': _evictions(job, survey),
        'other_workloads': [other.name for other in others],
        'notes': list(survey.notes()),
    }
    if job.cause:
        backlogs = Backlogs(client, tracker, namespace, survey.partial)
        answer['wait'] = _wait(job, backlogs.of(cluster_queue, (namespace, job.queue)), backlogs.now, survey.partial)
    return answer


def _find(survey: OneShotReader, namespace: str, name: str) -> list[Workload]:
    """The best match first: a job may have several Workloads, and may have been run before under the same name."""
    workloads = survey.workloads
    found = [workloads.get(job.parent, job) for job in workloads.values() if job.name == name]
    found = found or [job for job in workloads.values() if job.owner_name == name and not job.parent]
    if found:
        return sorted(found, key=lambda job: (bool(job.finished), not job.cause, -job.created, job.name))
    if f'{namespace}/{name}' in survey.unreadable:
        raise Problem(f'The Workload {namespace}/{name} cannot be read', 'Look at it with kubectl get -o yaml.')
    if not workloads:
        raise Problem(f'Namespace {namespace} has no Workloads', 'Check the namespace and the context.')
    names = {known for job in workloads.values() for known in (job.name, job.owner_name)}
    raise Problem(
        f'Namespace {namespace} has no Workload named {name}, and none for a job of that name',
        suggestion(name, names) + 'A job has one only if it has the label kueue.x-k8s.io/queue-name.',
    )


def _queues_involved(survey: OneShotReader, job: Workload) -> set[str]:
    """Its own, and if it was preempted, those that the preemptor may be in."""
    queues = survey.queues
    names = {job.cluster_queue or queues.routes.get((job.namespace, job.queue), '')}
    if preempted := PREEMPTOR.match(job.eviction_message):
        cohorts = {queue.cohort for name in names if (queue := queues.cluster_queues.get(name))} - {''}
        names |= (
            {preempted[2]} if preempted[2] else {q.name for q in queues.cluster_queues.values() if q.cohort in cohorts}
        )
    return names


def _state(job: Workload) -> tuple[str, int]:
    """And since when."""
    if job.finished:
        return 'finished', job.finished
    if job.cause:
        return 'waiting', since(job)
    if not job.reserved:
        return 'deactivated', job.evicted if job.eviction_reason.startswith(('Deactivated', 'Inactive')) else 0
    if job.evicted or not job.admitted:
        return 'evicting', job.evicted
    return job.phase, max(job.ready, job.admitted)


def _evictions(job: Workload, survey: OneShotReader) -> Json:
    by_reason: Counter[str] = Counter()
    for reason, count in job.evictions:
        by_reason[reason] += count
    preempted = PREEMPTOR.match(job.eviction_message)
    preemptor = survey.workloads.get(preempted[1]) if preempted else None
    happened = job.evicted or job.recovered
    last = {
        'reason': job.eviction_reason or None,
        'message': job.eviction_message,
        'preempted_by': preemptor and identity_json(survey.workloads.get(preemptor.parent, preemptor)),
    }
    # Before v0.12 Kueue keeps no count, only the last one.
    return {
        'count': by_reason.total() or (None if happened else 0),
        'by_reason': by_reason,
        'last': last if happened else None,
    }


def _wait(job: Workload, backlog: Backlog, now: float, partial: bool) -> Json:
    own, queue = waiting_json(job, backlog, now), backlog.queue
    ahead = backlog.line[: backlog.line.index(job)] if job in backlog.line else []
    strict = bool(queue and queue.strict_fifo)
    blocker = next((other for other in ahead if other.cause in NEVER_FITS), None) if strict else None
    return {
        'cause': job.cause,
        'meaning': CAUSES[job.cause].meaning,
        'advice': CAUSES[job.cause].advice,
        'message': job.pending_message,
        'queue_message': (queue and queue.inactive) or None,
        'shortfalls': [
            {'resource': resource, 'flavor': flavor, 'quantity': amount}
            for resource, flavor, amount in read_flavors(job.pending_message).shortfalls
        ],
        'position': own['position'],
        'order': backlog.order,
        'strategy': backlog.strategy,
        'ahead': {
            'count': len(ahead),
            'asked_for': total_json(ahead),
            'jobs': [waiting_json(other, backlog, now) for other in ahead[:_AHEAD_SHOWN]],
        },
        'estimate': own['estimate'],
        'no_estimate': None if own['estimate'] else _no_estimate(job, backlog, blocker, partial),
    }


def _no_estimate(job: Workload, backlog: Backlog, blocker: Workload | None, partial: bool) -> str:
    if job.cause in NEVER_FITS:
        return 'It cannot start until the job or its queue is changed.'
    if job.cause == 'waiting_for_preemption':
        return 'It starts once the preempted jobs have stopped.'
    if job.cause not in QUEUED or job.reserved:
        return 'It does not wait for other jobs to finish.'
    if blocker:
        return f'{short_name(identity_json(blocker))} can never fit, and StrictFIFO lets no job pass it.'
    if backlog.finished_runs < FEWEST:
        return f'That takes {FEWEST} finished runs in its queue, and there are {backlog.finished_runs} to go by.'
    if partial:
        return 'Jobs that you may not see could be ahead of it.'
    return (
        'Recent runs say nothing about this wait: the quota is held by another queue or by jobs that have outlasted '
        'them all, higher priorities take all of it, or it is free and Kueue has yet to look.'
    )
