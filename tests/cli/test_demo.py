"""`kueue-check demo`, as a user calls it, and the recording and the pictures that go with it."""

import contextlib
import gzip
import io
import json
import re
from collections import Counter

import pytest
from datadog_checks.kueue.cli.commands.demo import JOB_FILE, RECORDING
from datadog_checks.kueue.cli.main import main
from datadog_checks.kueue.testing.submissions import tag

from scripts import draw_pictures, trim_recording


@pytest.fixture(scope='module', autouse=True)
def _restore_environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('DDEV_SKIP_GENERIC_TAGS_CHECK', '')
        yield


def demo(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(['demo', *arguments]) == 0
    return output.getvalue()


@pytest.fixture(scope='module')
def tour():
    return demo()


@pytest.fixture(scope='module')
def runs():
    return json.loads(demo('--json'))['runs']


def sums(metrics, name, *keys):
    totals = Counter()
    for metric in metrics:
        if metric['name'] == name:
            totals[tuple(tag(metric, key) for key in keys)] += metric['value']
    return totals


@pytest.mark.parametrize(
    'part',
    ['Cohort org: nvidia.com/gpu', 'in one rack', 'is waiting', 'after preempting', 'GPU-hours', 'Preempted by '],
)
def test_the_tour_shows_each_answer(tour, part):
    assert part in tour


def test_the_tour_is_short(tour):
    assert len(tour.splitlines()) < 140


def test_json_has_every_submission(runs):
    counted = sum(m['value'] for run in runs for m in run['metrics'] if m['name'] == 'kueue.workload.transitions')
    assert counted == sum(len(run['events']) for run in runs) > 200
    assert list(runs[0]) == ['metrics', 'histogram_buckets', 'events', 'service_checks', 'warnings', 'errors']
    assert [message for run in runs for message in run['warnings'] + run['errors']] == []


def test_gpu_hours_are_what_the_check_sent_for_each_flavor(tour, runs):
    metrics = [metric for run in runs for metric in run['metrics']]
    sent = sums(metrics, 'kueue.workload.held_time.gpu', 'kueue_resource_flavor', 'kube_namespace')
    shown = {
        (flavor, team): float(held)
        for flavor, team, held in re.findall(r'^  ([ah]100) +([a-z]+) +([\d.]+)', tour, re.M)
    }
    assert shown == {group: round(seconds / 3600, 2) for group, seconds in sent.items()}
    assert min(shown.values()) > 0


def test_all_events_are_listed_on_request(runs):
    rows = re.findall(r'^  \d\d:\d\d:\d\d ', demo('--all-events'), re.M)
    assert len(rows) == sum(len(run['events']) for run in runs)


def test_the_racks_hold_what_kueue_itself_reports(runs):
    usage = sums(runs[-1]['metrics'], 'kueue.cluster_queue.resource_reservation.gpu', 'kueue_resource_flavor')
    (flavor,) = json.loads(demo('topology', '--json'))['flavors']
    assert flavor['root']['held'] == usage['h100',]


def test_a_command_sees_the_recorded_time():
    report = json.loads(demo('--json', 'why', 'vision/pretrain'))
    assert 0 < report['state_seconds'] < 600


def test_a_command_cannot_be_led_to_another_cluster(tmp_path):
    assert 'Job nlp/deadline' in demo('fits', '-f', str(JOB_FILE), '--kubeconfig', str(tmp_path / 'missing'))


def test_a_command_that_could_write_is_refused(capsys):
    assert main(['demo', 'rebalance', '--apply']) == 1
    assert 'Choose from queues' in capsys.readouterr().err


def test_the_recording_has_no_environment_and_no_local_path():
    text = gzip.decompress(RECORDING.read_bytes()).decode()
    assert re.findall(r'"env"|/(?:tmp|opt|work|home|root)/', text) == []


def test_trimming_keeps_a_pods_place_and_requests_but_not_its_environment():
    container = {'name': 'main', 'resources': {'limits': {'cpu': '1'}}}
    whole = {**container, 'env': [{'name': 'KEY', 'value': 'secret'}], 'args': ['--key=secret']}
    trimmed = trim_recording.trim_pod_spec({'nodeName': 'a', 'containers': [whole], 'initContainers': [whole]})
    assert trimmed == {'nodeName': 'a', 'containers': [container], 'initContainers': [container]}


def test_the_pictures_are_current():
    for path, picture in draw_pictures.pictures().items():
        assert path.read_text(encoding='utf-8') == picture, f'{path.name} is stale: run scripts/draw_pictures.py'
