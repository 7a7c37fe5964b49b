import json
import time

import pytest
import yaml
from datadog_checks.kueue.cli.main import main

from ..builders import Life


@pytest.fixture(autouse=True)
def _restore_environment(monkeypatch):
    monkeypatch.setenv('DDEV_SKIP_GENERIC_TAGS_CHECK', '')


@pytest.fixture
def run(tmp_path, capsys):
    def call(content, *flags):
        path = tmp_path / 'conf.yaml'
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(['run', '--config', str(path), '--interval', '0', *flags])
        return status, *capsys.readouterr()

    return call


def config(api, **options):
    instance = {'openmetrics_endpoint': f'{api.url}/0/metrics', 'kube_config_dict': api.kubeconfig(), **options}
    return yaml.safe_dump({'init_config': None, 'instances': [instance]})


def test_the_demo_shows_each_answer(capsys):
    assert main(['demo']) == 0
    out = capsys.readouterr().out
    for part in ('GPU use against quota', 'exceeds_max_quota', 'GPU-hours per team', 'Preempted by nlp/', 'api.health'):
        assert part in out


def test_the_demo_as_json_has_every_submission(capsys):
    assert main(['demo', '--json']) == 0
    runs = json.loads(capsys.readouterr().out)['runs']
    counted = sum(m['value'] for run in runs for m in run['metrics'] if m['name'] == 'kueue.workload.transitions')
    assert counted == sum(len(run['events']) for run in runs) > 200


@pytest.mark.parametrize(
    'save',
    [
        str.encode,
        lambda text: text.replace('\n', '\r\n').encode('utf-8-sig'),
        lambda text: text.encode('utf-16'),
        lambda text: text.replace('false', '"false"').encode(),
    ],
)
def test_the_agents_own_file_as_people_save_it(api, run, save):
    api.add(Life('a', 1).wait(1))
    text = config(api, collect_workload_events=False, collect_workload_metrics=True, tags=['env:prod'])
    status, out, _ = run(save(text), '--json')
    metrics = {m['name']: m for m in json.loads(out)['runs'][-1]['metrics']}
    assert (status, metrics['kueue.workload.waiting']['value']) == (0, 1)
    assert 'env:prod' in metrics['kueue.pending_workloads']['tags']
    assert 'kueue.feed.events.backlog' not in metrics


def test_an_endpoint_and_the_kubeconfig_in_the_environment(api, tmp_path, monkeypatch, capsys):
    (tmp_path / 'kubeconfig').write_text(yaml.safe_dump(api.kubeconfig()))
    monkeypatch.setenv('KUBECONFIG', str(tmp_path / 'kubeconfig'))
    api.add(Life('a', 1, queue='[bold]\x1b[31m').wait(1))
    assert main(['run', '--endpoint', f'{api.url}/0/metrics', '--interval', '0']) == 0
    out = capsys.readouterr().out
    assert 'waiting_for_quota' in out
    assert '\x1b' not in out


def test_a_misspelt_option_is_warned_of(api, run):
    assert 'warning: There is no option tls_verfy' in run(config(api, tls_verfy=False))[1]


def test_a_failed_scrape_fails_the_command(api, run):
    api.pages['0'] = '<html>Please log in</html>'
    status, out, _ = run(config(api))
    assert (status, 'CRITICAL kueue.openmetrics.health' in out, 'OK       kueue.api.health' in out) == (1, True, True)


@pytest.mark.parametrize(
    ('content', 'said'),
    [
        ('', 'no list of instances'),
        ('instances:\n  openmetrics_endpoint: http://127.0.0.1:1', 'no list of instances'),
        ('instances:\n- a: 1\n\ttoken: hunter2', 'line 3'),
        (b'instances: \xff\xfe\x00', 'UTF-8'),
        ('instances:\n- timeout: 1', 'openmetrics_endpoint'),
        ('instances:\n- openmetrics_endpoint: https://%%host%%:8443/metrics', 'Autodiscovery'),
        ('instances:\n- name: 2027-13-01', 'quotes'),
        ('#' * 2_000_000, 'larger than'),
    ],
    ids=range(8),
)
def test_a_bad_file_is_explained(run, content, said):
    status, out, err = run(content)
    assert (status, out, said in err, 'hunter2' in err) == (1, '', True, False)


def test_one_run_waits_for_a_slow_list(api, run):
    api.add(Life('a', 1).wait(1))
    api.fault = lambda *_: time.sleep(0.1)
    _, out, _ = run(config(api, min_collection_interval=0.1), '--runs', '1')
    assert ('waiting_for_quota' in out, 'OK       kueue.api.health' in out) == (True, True)
