import json

import pytest
import yaml
from datadog_checks.kueue.problem import Problem
from datadog_checks.kueue.sources.manifests import ManifestSet
from datadog_checks.kueue.sources.manifests.documents import MAX_FILE_BYTES, MAX_OBJECTS

from .samples import TRAIN, job, manifest, read

RAW = yaml.safe_load(TRAIN)
WITHOUT_KIND = {key: value for key, value in RAW.items() if key not in ('apiVersion', 'kind')}
ALIAS_BOMB = 'a0: &a0 [x, x]\n' + ''.join(f'a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n' for n in range(60))


@pytest.mark.parametrize(
    'saved',
    [
        pytest.param(TRAIN.replace('\n', '\r\n'), id='crlf'),
        pytest.param(TRAIN.encode('utf-8-sig'), id='byte order mark'),
        pytest.param(TRAIN.encode('utf-16'), id='redirected in PowerShell'),
        pytest.param(f'# Zoë\n---\n---\n{TRAIN}...\n---\n# nothing\n', id='empty documents'),
        pytest.param(TRAIN.replace('name: train', 'name: train\n  creationTimestamp: 2026-13-45'), id='a date'),
        pytest.param(TRAIN.replace('parallelism: 2', '<<: {parallelism: 9}\n  parallelism: 2'), id='merge key'),
        pytest.param(TRAIN.replace('parallelism: 2', 'parallelism: 2.0'), id='whole number with a point'),
        pytest.param(json.dumps(RAW | {'note': '🚀'}, indent='\t'), id='json'),
        pytest.param({'apiVersion': 'v1', 'kind': 'List', 'items': [RAW]}, id='list'),
        pytest.param({'apiVersion': 'batch/v1', 'kind': 'JobList', 'items': [WITHOUT_KIND]}, id='typed list'),
    ],
)
def test_every_way_of_saving_a_job_gives_the_same_job(saved):
    assert read(saved).jobs == read(TRAIN).jobs


def test_json_values_may_follow_one_another():
    text = '\n'.join(json.dumps(job(name)) for name in 'ab')
    assert [each.name for each in read(text).jobs] == ['a', 'b']


def test_what_usually_comes_with_a_job_is_skipped():
    manifests = read(manifest('v1', 'ConfigMap', 'settings'), TRAIN)
    assert [each.kind for each in manifests.skipped] == ['ConfigMap']
    assert len(manifests.jobs) == 1


@pytest.mark.parametrize(
    ('text', 'said'),
    [
        ('', 'no job and no queue'),
        ('just words', 'document 1: it is not a Kubernetes object'),
        (TRAIN.replace('kind: Job\n', ''), 'document 1: kind is missing'),
        (TRAIN.replace('  name: train\n', ''), 'metadata.name is missing'),
        (TRAIN.replace('hunter2}', 'hunter2'), 'jobs.yaml, line 15'),
        (TRAIN.replace('  parallelism', '\tparallelism'), 'jobs.yaml, line 8'),
        (TRAIN.replace('  parallelism', '\tparallelism'), 'not with tabs'),
        (f'```yaml\n{TRAIN}```\n', 'Remove the Markdown fence'),
        (TRAIN.replace('apiVersion: ', 'apiVersion:\N{NO-BREAK SPACE}'), 'Replace the no-break spaces'),
        (TRAIN.replace('train', '{{ .Release.Name }}-train'), 'Render the template first'),
        (TRAIN + TRAIN, 'line 18: apiVersion is given twice'),
        ('{"kind": "Job", "kind": "Pod"}', 'kind is given twice'),
        (json.dumps(RAW)[:-9], 'jobs.yaml, line'),
        (TRAIN.replace('train', 'Zoë').encode('latin-1'), 'line 4: this is not UTF-8'),
        (b'\x01\x02\x03\x04', 'not YAML or JSON'),
        ('a: !!python/object/apply:os.getcwd []', 'could not determine a constructor'),
        ('a: !!bool maybe', 'not YAML or JSON'),
        pytest.param('[' * 200_000, 'nested more than', id='deep'),
        pytest.param(ALIAS_BOMB, 'expands to more than', id='aliases'),
        ('&a {apiVersion: v1, kind: List, items: [*a]}', 'expands to more than'),
        pytest.param('#' * (MAX_FILE_BYTES + 1), 'larger than 4 MiB', id='large'),
        (manifest('apps/v1', 'Deployment', 'web'), 'cannot judge the kind Deployment of the API group apps'),
        (manifest('batch.volcano.sh/v1alpha1', 'Job', 'a'), 'cannot judge the kind Job of the API group batch.volcano'),
        (manifest('v1', 'ConfigMap', 'settings'), 'only the kind ConfigMap'),
    ],
)
def test_a_broken_file_gets_an_error_that_names_the_cause_and_no_secret(text, said):
    with pytest.raises(Problem) as raised:
        read(text)
    assert said in str(raised.value)
    assert 'hunter2' not in str(raised.value)


@pytest.mark.parametrize('one', [json.dumps(RAW), f'---\n{TRAIN}'], ids=['json', 'yaml'])
def test_too_many_objects_are_refused(one):
    with pytest.raises(Problem, match=f'(at most|more than) {MAX_OBJECTS:,}'):
        read(one * (MAX_OBJECTS + 1))


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(Problem, match=r'absent\.yaml: No such file'):
        ManifestSet.read([str(tmp_path / 'absent.yaml')])
