import json
import subprocess

import pytest
import yaml

from ..servers.process import HOST, require

pytestmark = pytest.mark.servers


def promtool(*arguments):
    require('promtool')
    result = subprocess.run(['promtool', *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(('name', 'cluster'), [('rules.yaml', ''), ('rules-managed.yaml', 'clusterID="c",')])
def test_the_rules_record_the_right_load(assets, tmp_path, name, cluster):
    inputs = {
        'node_cpu_seconds_total{%sinstance="steady",cpu="0",mode="idle"}': '0+15x20',
        'node_cpu_seconds_total{%sinstance="steady",cpu="1",mode="idle"}': '0+0x20',
        'node_cpu_seconds_total{%sinstance="steady",cpu="1",mode="user"}': '0+30x20',
        'node_cpu_seconds_total{%sinstance="new",mode="idle"}': '_x18 5000+30x2',
        'node_cpu_seconds_total{%sinstance="rebooted",mode="idle"}': '5000+30x17 0+30x2',
        'node_cpu_seconds_total{%sinstance="dead",mode="idle"}': '0+3x17 stale',
        'node_memory_MemAvailable_bytes{%sinstance="steady"}': '25x20',
        'node_memory_MemTotal_bytes{%sinstance="steady"}': '100x20',
        'node_memory_MemAvailable_bytes{%sinstance="dead"}': '25x17 stale',
        'node_memory_MemTotal_bytes{%sinstance="dead"}': '100x17 stale',
    }
    cgroups = ('pod="whole"', *(f'pod="{p}",container="{c}",image="i"' for p in ('whole', 'parts') for c in 'ab'))
    for labels, cores in zip(cgroups, (2, 1, 1, 1, 1), strict=True):
        inputs[f'container_cpu_usage_seconds_total{{%s{labels}}}'] = f'0+{30 * cores}x20'
        inputs[f'container_memory_working_set_bytes{{%s{labels}}}'] = f'{512 * cores}x20'
    expected = {
        'machine_cpu_usage_5m': {'instance="steady"': 75, 'instance="new"': 0},
        'machine_memory_usage_5m': {'instance="steady"': 75},
        'container_cpu_usage_total_5m': {'pod="whole"': 2000, 'pod="parts"': 2000},
        'container_memory_working_set_bytes_by_pod': {'pod="whole"': 1024, 'pod="parts"': 1024},
    }
    case = {
        'interval': '30s',
        'input_series': [{'series': series % cluster, 'values': values} for series, values in inputs.items()],
        'promql_expr_test': [
            {
                'expr': f'round({record})',
                'eval_time': '10m',
                'exp_samples': [{'labels': f'{{{cluster}{k}}}', 'value': v} for k, v in samples.items()],
            }
            for record, samples in expected.items()
        ],
    }
    suite = tmp_path / 'suite.json'
    suite.write_text(json.dumps({'rule_files': [str(assets / name)], 'evaluation_interval': '30s', 'tests': [case]}))
    assert '5 rules found' in promtool('check', 'rules', assets / name)
    assert 'SUCCESS' in promtool('test', 'rules', suite)


def test_the_scrape_configuration_finds_each_node_exporter_once_under_its_nodes_name(assets, tmp_path):
    """Debian builds Prometheus without Kubernetes discovery, so the test supplies the labels that it would."""
    discovered = (
        ('kube-system', 'node-exporter-x', '9100', 'a'),
        ('kube-system', 'node-exporter-x', '9101', 'a'),
        ('monitoring', 'prometheus-node-exporter-x', '9100', 'b'),
        ('kube-system', 'proxy', '9100', 'c'),
        ('tenant', 'node-exporter-x', '9100', 'd'),
    )
    names = [f'__meta_kubernetes_{n}' for n in ('namespace', 'pod_name', 'pod_container_port_number', 'pod_node_name')]
    config = yaml.safe_load((assets / 'prometheus.yaml').read_text())
    assert [job.pop('kubernetes_sd_configs') for job in config['scrape_configs']] == [
        [{'role': 'node'}],
        [{'role': 'pod'}],
    ]
    config['scrape_configs'][1]['static_configs'] = [
        {'targets': [HOST], 'labels': dict(zip(names, values, strict=True))} for values in discovered
    ]
    path = tmp_path / 'config.json'
    path.write_text(json.dumps(config))
    assert 'SUCCESS' in promtool('check', 'config', '--syntax-only', path)
    targets = json.loads(promtool('check', 'service-discovery', '--timeout=2s', path, 'node-exporter'))
    assert sorted(target['labels']['instance'] for target in targets if target['labels']) == ['a', 'b']
