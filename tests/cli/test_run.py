"""`kueue-check run`, as a user calls it."""

import copy
import json
import time

import pytest
import yaml
from datadog_checks.kueue.cli.main import main

from ..builders import Life
from ..scrape.pages import admitted, histogram, pending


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
    assert status == 0
    assert metrics['kueue.workload.waiting']['value'] == 1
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
    assert status == 1
    assert 'CRITICAL kueue.openmetrics.health' in out
    assert 'OK       kueue.api.health' in out


@pytest.mark.parametrize(
    ('content', 'said'),
    [
        ('', 'no list of instances'),
        ('instances:\n  openmetrics_endpoint: http://127.0.0.1:1', 'no list of instances'),
        ('instances:\n- a: 1\n\ttoken: hunter2', 'line 3'),
        (b'instances: \xff\xfe\x00', 'UTF-8'),
        ('instances:\n- timeout: soon', 'timeout'),
        ('[' * 5000, 'nested too deeply'),
        ('instances:\n- openmetrics_endpoint: https://%%host%%:8443/metrics', 'Autodiscovery'),
        ('instances:\n- name: 2027-13-01', 'quotes'),
        ('#' * 2_000_000, 'larger than'),
    ],
    ids=range(9),
)
def test_a_bad_file_is_explained(run, content, said):
    status, out, err = run(content)
    assert status == 1
    assert out == ''
    assert said in err
    assert 'hunter2' not in err


def test_one_run_waits_for_a_slow_list(api, run):
    api.add(Life('a', 1).wait(1))
    api.fault = lambda *_: time.sleep(0.1)
    _, out, _ = run(config(api, min_collection_interval=0.1), '--runs', '1')
    assert 'waiting_for_quota' in out
    assert 'OK       kueue.api.health' in out


def test_the_series_are_counted_with_the_buckets_that_stand_still(api, run):
    counts = dict.fromkeys([*range(1, 101), '+Inf'], 1)
    api.pages['0'] = histogram('kueue_ready_wait_time_seconds', 'cluster_queue="a"', counts, 1)
    text = config(api, collect_workload_events=False)
    _, out, _ = run(text)
    assert 'makes 102 series. The option that would cut the most (100) is collect_histogram_buckets: false.' in out
    _, out, _ = run(text, '--json')
    savings = [{'option': 'collect_histogram_buckets: false', 'series': 100}]
    assert json.loads(out)['series'] == [{'total': 102, 'savings': savings}]


def test_a_control_character_on_the_page_does_not_reach_the_json(api, run):
    api.pages['0'] = pending(1, ',custom_team="a\x9b\x1b\u202eb"')
    _, out, _ = run(config(api, collect_workload_events=False), '--json')
    [metric] = json.loads(out)['runs'][-1]['metrics']
    assert 'custom_team:a b' in metric['tags']


def test_an_instance_with_no_endpoint_reports_on_workloads_alone(api, run):
    api.add(Life('a', 1).wait(1))
    status, out, _ = run(yaml.safe_dump({'instances': [{'kube_config_dict': api.kubeconfig()}]}), '--json')
    last = json.loads(out)['runs'][-1]
    assert status == 0
    assert 'kueue.workload.waiting' in {metric['name'] for metric in last['metrics']}
    assert [check['name'] for check in last['service_checks']] == ['kueue.api.health']


@pytest.mark.parametrize('holder', [{}, {'holderIdentity': 'an-agent', 'leaseDurationSeconds': 60}])
def test_the_lease_is_left_alone_and_does_not_silence_the_command(api, run, holder):
    api.add(Life('a', 1).wait(1))
    api.add_lease('datadog', 'kueue-check', **holder)
    before = copy.deepcopy(api.find('leases', 'datadog', 'kueue-check'))
    # With so short an interval, an Agent's instance would be past the runs in which it holds back.
    text = config(api, lease='datadog/kueue-check', min_collection_interval=0.01)
    _, out, _ = run(text, '--runs', '6', '--interval', '0.05')
    assert 'waiting_for_quota' in out
    assert api.find('leases', 'datadog', 'kueue-check') == before


def test_each_instance_has_its_own_count_of_series(api, run):
    api.pages |= {'0': pending(1), '1': pending(1) + admitted(1)}
    shared = {'collect_workload_events': False, 'kube_config_dict': api.kubeconfig()}
    instances = [{'openmetrics_endpoint': f'{api.url}/{page}/metrics', **shared} for page in '01']
    _, out, _ = run(yaml.safe_dump({'instances': instances}))
    assert out.endswith('Instance 1 makes 1 series.\nInstance 2 makes 2 series.\n')
