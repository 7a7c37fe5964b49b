"""What Datadog would hold after a recording, from an endpoints check: one instance for each live replica."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import time_machine
from datadog_checks.kueue import KueueCheck
from datadog_checks.kueue.testing.fake_cluster import FakeCluster
from datadog_checks.kueue.testing.replay import Replay, catch_up, read_recording
from datadog_checks.kueue.testing.submissions import run_once

from .files import FIXTURES

INTERVAL = 15
CLUSTER = 'test'


class Point(NamedTuple):
    """One submission, at a time in seconds from the start."""

    time: int
    value: float
    tags: dict


class Emitted(NamedTuple):
    """All that the check submitted."""

    metrics: dict  # points by name
    events: list  # a point of value 1 for each
    service_checks: list


def parsed(tags):
    return dict(tag.lower().split(':', 1) for tag in tags if ':' in tag)  # Datadog lowercases tags


@cache
def emitted(release):
    result, totals = Emitted(defaultdict(list), [], []), {}
    for tick, run in enumerate(_runs(release)):
        for metric in run.metrics:
            name, value = metric['name'], metric['value']
            if metric['type'] == 'monotonic_count':  # the first run is a baseline, and a later series began at 0
                key = name, frozenset(metric['tags'])
                value, totals[key] = value - totals.get(key, 0 if tick else value), value
            result.metrics[name].append(Point(tick * INTERVAL, value, parsed(metric['tags'])))
        result.events.extend(
            Point(tick * INTERVAL, 1, parsed([*event['tags'], f'source:{event["source_type_name"]}']))
            for event in run.events
        )
        result.service_checks.extend(run.service_checks)
    return result._replace(metrics=dict(result.metrics))


def _runs(release):
    with FakeCluster() as server:
        replay = Replay(read_recording(FIXTURES / release / 'recording.jsonl.gz'), server)
        checks = {replica: _check(replay, server, replica) for replica in '01'}
        try:
            for _ in replay.ticks():
                for replica in checks.keys() - server.pages.keys():
                    checks.pop(replica).cancel()
                for check in checks.values():
                    catch_up(check, server)
                with time_machine.travel(replay.now):  # for the uptime
                    run = run_once(list(checks.values()))
                yield run
                for check in checks.values():
                    catch_up(check, server)
        finally:
            for check in checks.values():
                check.cancel()


def _check(replay, server, replica):
    # Without the kube_namespace of Kueue's own pod, which must not pass for a team's.
    tags = [f'kube_cluster_name:{CLUSTER}', f'kube_endpoint_ip:127.0.0.1{replica}']
    instance = {'openmetrics_endpoint': f'{server.url}/{replica}/metrics', 'skip_proxy': True, 'tags': tags}
    check = KueueCheck('kueue', {}, [instance])
    check.check_id, check.client = f'kueue:{replica}', replay.client()
    check.client.server  # noqa: B018 - a first run waits only so long for the login
    return check
