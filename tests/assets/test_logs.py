import json
import re
from functools import cache

import pytest
import yaml

from .files import FIXTURES, LOGS, RELEASES, ROOT
from .log_pipeline import grok, process

each_release = pytest.mark.parametrize('release', RELEASES)
KLOG = '0102 14:20:12.409906       1 leaderelection.go:436] '


@cache
def recorded(release):
    return [(line, process(line)) for line in (FIXTURES / release / 'controller.log').read_text().splitlines()]


def zap(**fields):
    return process(json.dumps({'level': 'info', 'msg': 'Hello'} | fields))


@each_release
def test_every_recorded_line_gets_its_status_time_message_and_caller(release):
    formats = set()
    for line, log in recorded(release):
        formats.add(line[0])
        if line[0] == '{':
            raw = json.loads(line)
            status = 'debug' if raw['level'].startswith('Level') else raw['level']
            assert (log.status, log.date, log.message) == (status, raw['ts'], raw['msg'])
            assert (log('error.message'), log('error.stack')) == (raw.get('error'), raw.get('stacktrace'))
            assert log('logger.name') == raw.get('logger')
        else:
            text = line.split('] ', 1)[1]
            assert (log.status, log.date) == ('info', line[1:21])
            assert log.message == (text.split('"')[1] if text[0] == '"' else text)
        assert f'{log("logger.file_name")}:{log("logger.line_number")}' in line
        assert log('status') is log('source') is None
    assert formats == {'{', 'I'}


@each_release
@pytest.mark.parametrize('path', [facet['path'] for facet in LOGS['facets']])
def test_facet_is_filled_with_plain_values(path, release):
    values = [log(path) for _, log in recorded(release) if log(path) is not None]
    assert values or (path == 'kueue.replica_role' and 'replica-role' not in str(recorded(release)))
    assert all(re.fullmatch(r'[\w.-]*', str(value)) for value in values if path != 'logger.name')


@each_release
def test_every_recorded_line_about_a_workload_is_found_under_its_name(release):
    lines = [(line, log) for line, log in recorded(release) if re.search('"[wW]orkload":', line)]
    assert lines
    for line, log in lines:
        namespace, name = log('kueue.workload.namespace'), log('kueue.workload.name')
        assert f'{{"name":"{name}","namespace":"{namespace}"}}' in line or f'"{namespace}/{name}"' in line


@pytest.mark.parametrize(
    ('level', 'status', 'verbosity'),
    [
        ('Level(-2)', 'debug', 2),
        ('Level(-10)', 'debug', 10),
        ('warn', 'warn', None),
        *((level, 'critical', None) for level in ('dpanic', 'panic', 'fatal')),
    ],
)
def test_zap_level_sets_the_status_and_a_workloads_status_does_not(level, status, verbosity):
    log = zap(level=level, status='admitted')
    assert (log.status, log('kueue.klog_verbosity'), log('kueue.workload.status')) == (status, verbosity, 'admitted')


@pytest.mark.parametrize(('letter', 'status'), [('I', 'info'), ('W', 'warn'), ('E', 'error'), ('F', 'critical')])
def test_klog_letter_sets_the_status(letter, status):
    assert process(f'{letter}{KLOG}text').status == status


def test_klog_error_with_quotes_in_it_is_kept_whole():
    error = r'leases \"c1f6bfd2\" is forbidden'
    log = process(f'E{KLOG}"Error retrieving lease" err="{error}" logger="UnhandledError" lock="kueue-system/c1"')
    assert (log.message, log('error.message')) == ('Error retrieving lease', error)
    assert (log('logger.name'), log('lock')) == ('UnhandledError', 'kueue-system/c1')


def test_klog_text_that_begins_with_a_quote_is_not_cut():
    assert process(f'W{KLOG}"v1beta1" is deprecated').message == '"v1beta1" is deprecated'


def test_line_of_neither_format_is_left_alone():
    assert process('goroutine 1 [running]:').attributes == {'message': 'goroutine 1 [running]:'}


@pytest.mark.parametrize(
    ('fields', 'expected'),
    [
        ({'clusterQueue': {'name': 'prod'}}, {'cluster_queue': 'prod'}),
        ({'clusterQueue': 'prod'}, {'cluster_queue': 'prod'}),
        ({'queue': 'gpu'}, {'local_queue': 'gpu'}),
        ({'queue': {'name': 'gpu', 'namespace': 'nlp'}}, {'local_queue': 'gpu', 'local_queue_namespace': 'nlp'}),
        ({'localQueue': 'nlp/gpu'}, {'local_queue': 'gpu', 'local_queue_namespace': 'nlp'}),
        ({'targetWorkload': {'name': 'a', 'namespace': 'nlp'}}, {'workload': {'name': 'a', 'namespace': 'nlp'}}),
        (
            {'reconcileID': '1', 'name': 'a', 'namespace': 'group/nlp'},
            {'object': {'name': 'a', 'namespace': 'nlp'}, 'reconcile_id': '1'},
        ),
        ({'name': 'health probe'}, {}),
    ],
)
def test_each_form_of_a_reference_gives_the_same_attributes(fields, expected):
    assert zap(**fields)('kueue') == {'klog_severity': 'info'} | expected


def test_duration_is_in_nanoseconds():
    assert zap(duration=0.25)('duration') == 250_000_000


def test_samples_match_their_parser():
    steps = [inner for step in LOGS['pipeline']['processors'] for inner in step.get('processors', [step])]
    results = [grok(step['grok'], sample) for step in steps for sample in step.get('samples', ())]
    assert results
    assert all(results)


def test_annotations_in_the_manual_send_logs_to_this_pipeline():
    patch, values = map(yaml.safe_load, re.findall(r'```yaml\n(.*?)```', (ROOT / 'docs/logs.md').read_text(), re.S))
    for annotations in (
        patch['spec']['template']['metadata']['annotations'],
        values['controllerManager']['manager']['podAnnotations'],
    ):
        [config] = json.loads(annotations['ad.datadoghq.com/manager.logs'])
        assert f'source:{config["source"]}' == LOGS['pipeline']['filter']['query']


def test_manual_lists_every_facet():
    manual = (ROOT / 'docs/logs.md').read_text()
    assert [facet['path'] for facet in LOGS['facets'] if f'`@{facet["path"]}`' not in manual] == []
