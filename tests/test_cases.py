"""Small clusters on which an answer was once wrong.

Each file in fixtures/cases has the objects, a question and the right value, model-labelled from Kueue's source.
"@N" stands for N seconds ago, and `then` replaces the objects after the first runs.
"""

import json
import re
from pathlib import Path

import pytest
from datadog_checks.kueue.testing.submissions import tag

from .builders import stamp
from .cli.queue_scene import Commands
from .runner import play

CASES = {
    path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob('fixtures/cases/*.json'))
}
KINDS_IN_NO_CASE = ('resourceflavors', 'topologies', 'admissionchecks', 'namespaces', 'nodes', 'pods')


def cases(of_the_command):
    chosen = {name: case for name, case in CASES.items() if ('why' in case['ask']) == of_the_command}
    assert chosen
    return pytest.mark.parametrize('case', chosen.values(), ids=chosen)


def dated(objects, now):
    return json.loads(re.sub(r'"@(\d+)"', lambda ago: f'"{stamp(now - int(ago[1]))}"', json.dumps(objects)))


def write(api, objects, deleted=False):
    for raw in objects:
        api.write(f'{raw["kind"].lower()}s', raw, deleted)


def load(api, case, now):
    """The kinds that the cases leave out are forbidden, so that they count as unknown and not as absent."""
    throttled = [429] * case.get('throttle', 0)

    def fault(handler, path, query):
        if path.endswith('/workloads') and throttled:
            handler.refuse(throttled.pop(), 'throttled', {'Retry-After': '1'})
        elif path.endswith(KINDS_IN_NO_CASE):
            handler.refuse(403, 'forbidden')
        else:
            return False
        return True

    api.fault = fault
    write(api, dated(case['objects'], now))


def assert_right(got, expected):
    if not isinstance(expected, dict):
        assert got == expected
    elif 'any' in expected:
        assert got in expected['any']
    else:
        assert expected['between'][0] <= got <= expected['between'][1]


def reported(agent, ask):
    if 'causes' in ask:
        waiting = [metric for metric in agent.last.metrics if metric['name'] == 'kueue.workload.waiting']
        return '+'.join(sorted(tag(metric, 'kueue_wait_cause') for metric in waiting if metric['value']))
    if 'gauge' in ask:
        return agent.gauge(ask['gauge'].removeprefix('kueue.'), **ask['tags'])
    if 'events' in ask:
        return [transition for _, transition in agent.story]
    return agent.count(ask['count_positive'].removeprefix('kueue.')) > 0


@cases(of_the_command=False)
def test_the_check_reports_the_right_value(api, agents, clock, case):
    load(api, case, clock.now)
    agent = agents(collect_workload_events=True)
    play(clock, agent, runs=3)
    if 'then' in case:
        write(api, dated(case['objects'], clock.now - 45), deleted=True)
        write(api, dated(case['then'], clock.now))
        play(clock, agent, runs=3)
    assert_right(reported(agent, case['ask']), case['expected'])


@cases(of_the_command=True)
def test_why_gives_the_right_value(api, tmp_path, capsys, case):
    commands = Commands(api, tmp_path / 'kubeconfig', capsys)
    load(api, case, commands.now)
    value = commands.json('why', case['ask']['why'])
    for key in case['ask']['path'].split('.'):
        value = value[key]
    assert_right(value, case['expected'])
