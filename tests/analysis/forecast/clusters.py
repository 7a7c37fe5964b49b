"""Builds small clusters whose jobs run for a known time. A job's namespace is the name of its ClusterQueue."""

import itertools

from datadog_checks.kueue.analysis.admission.model import AdmissionModel
from datadog_checks.kueue.analysis.forecast import Estimate, Forecast
from datadog_checks.kueue.analysis.waits import WaitAnalysis
from datadog_checks.kueue.model.amounts import summed
from datadog_checks.kueue.model.causes import Cause, Wait
from datadog_checks.kueue.model.pod_sets import PodSet
from datadog_checks.kueue.model.queues import ClusterQueue, LocalQueue, QueueKind, Queues, ResourceFlavor
from datadog_checks.kueue.model.workload import Finish, Outcome, Workload
from datadog_checks.kueue.state.view import ClusterView

from .. import waiting_jobs

NOW, HOUR, GPU = 1_800_000_000, 3600, 'nvidia.com/gpu'
_numbers = itertools.count()


def job(gpus=1, flavor=None, team='team', cpus=0, topology=None, **fields):
    uid, asked = f'{next(_numbers):09}', [('cpu', cpus * 1000), (GPU, gpus * 1000)]
    usual = {
        'created_at': NOW - 60,
        'amounts': summed((resource, flavor, milli) for resource, milli in asked),
        'pod_sets': (PodSet(requests=summed((resource, None, milli) for resource, milli in asked), topology=topology),),
    }
    return Workload(uid, team, uid, 'main', **usual | fields)


def waiting(count=1, cause=Cause.WAITING_FOR_QUOTA, **fields):
    return [job(**{'wait': Wait(cause)} | fields) for _ in range(count)]


def running(*ages, flavor='a', team='team', **fields):
    starts = [dict.fromkeys(('created_at', 'reserved_at', 'admitted_at'), NOW - age) for age in ages]
    return [job(flavor=flavor, team=team, cluster_queue=team, **start | fields) for start in starts]


def finished(count=40, every=HOUR // 4, run=HOUR, ago=1, **fields):
    """`run` is one run time, or one for each job from the latest to end."""
    runs = [run] * count if isinstance(run, int) else run
    ends = [ago + every * number for number in range(len(runs))]
    return [
        running(end + seconds, finish=Finish(NOW - end, Outcome.SUCCEEDED), **fields)[0]
        for end, seconds in zip(ends, runs, strict=True)
    ]


def four_running(**fields):
    """If they run for an hour each, one ends every 15 minutes."""
    return running(0, 900, 1800, 2700, **fields)


def queue(gpus=4, name='team', **options):
    return waiting_jobs.queue(name, gpus if isinstance(gpus, dict) else {'a': gpus}, **options)


def analysis(workloads, *objects, now=NOW, nodes=None, readable=True, sees_all=True):
    """The default is one ClusterQueue of 4 GPUs. Unless they are `readable`, no queues are known."""
    objects = objects or (queue(),)
    routes = [LocalQueue(each.name, 'main', each.name) for each in objects if isinstance(each, ClusterQueue)]
    queues = Queues.of([ResourceFlavor('a'), ResourceFlavor('b'), *routes, *objects])
    if not readable:
        queues = Queues.of([], dict.fromkeys(QueueKind, 'Forbidden'))
    return WaitAnalysis(AdmissionModel(ClusterView.of(workloads, queues, now, nodes, sees_all)))


def results(line, *objects, history=None, holding=None, budget=None, **options):
    """Return the forecast for each job of `line`. By default, four jobs run, and all runs take an hour."""
    others = (finished() if history is None else history) + (four_running() if holding is None else holding)
    forecast = Forecast(analysis(line + others, *objects, **options), budget=budget)
    return [forecast.estimate(workload) for workload in line]


def minutes(*args, **options):
    """Return each job's likely wait in minutes, or its reason for having none."""
    found = results(*args, **options)
    return [round(each.likely_seconds / 60) if isinstance(each, Estimate) else each for each in found]
