import argparse
import subprocess
import sys

import pytest
from datadog_checks.kueue.cli.commands.rebalance import add_arguments
from datadog_checks.kueue.cli.main import main
from datadog_checks.kueue.model.selectors import matches

from ..servers.process import HOST, free_port


def rebalance(*flags):
    return main(['rebalance', '--apply', f'--prometheus-url=http://{HOST}:{free_port()}', *flags])


@pytest.mark.parametrize(
    ('flags', 'message'),
    [
        (['--cpu-threshold=60', '--cpu-target=61'], '--cpu-target (61) is above --cpu-threshold (60)'),
        (['--memory-target=85.5'], '--memory-target (85.5) is above --memory-threshold (80)'),
        (['--prometheus-header=tenant'], 'is not a header'),
        (['--cluster-label=a"b'], 'not a label name'),
        (['--cpu-threshold=50'], 'Cannot load the kubeconfig'),  # The target follows it.
    ],
)
def test_options_are_checked_before_anything_is_read(capsys, flags, message):
    assert rebalance(*flags) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    'flag',
    [
        '--cpu-threshold=nan',
        '--cpu-threshold=101',
        '--memory-target=-1',
        '--max-per-run=-1',
        '--interval=0',
        '--cooldown=soon',
        '--cluster-id=',
        '--state-configmap=name',
        '--exclude-namespace=Payments',
        '--exclude-namespace=team-*',
        '--exclude-namespace=',
        '--node-selector=',
        '--node-selector=pool=a b',
        '--node-selector=zone in (a',
    ],
)
def test_a_bad_value_is_refused_with_the_name_of_its_flag(capsys, flag):
    with pytest.raises(SystemExit, match='2'):
        rebalance(flag)
    assert f'argument {flag.partition("=")[0]}:' in capsys.readouterr().err


def test_the_check_never_imports_the_rebalancer():
    script = 'import sys; from datadog_checks.kueue import KueueCheck; print(*sys.modules)'
    modules = subprocess.check_output([sys.executable, '-c', script], text=True)
    assert 'datadog_checks.kueue.check' in modules
    assert 'rebalance' not in modules


@pytest.mark.parametrize(
    ('flag', 'message'), [('--cluster-id=a', '--cluster-id needs --prometheus-url'), ('--samples=0', 'at least one')]
)
def test_flags_that_cannot_work_with_metrics_server_are_refused(capsys, flag, message):
    assert main(['rebalance', flag]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ('text', 'selects'),
    [
        ('example.com/pool=gpu', True),
        ('example.com/pool == gpu, zone != b', True),
        ('zone in (a, b),example.com/pool', True),
        ('zone notin (a,b)', False),
        ('!zone', False),
        ('zone=', False),
    ],
)
def test_a_node_selector_is_written_as_for_kubectl(text, selects):
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    selector = parser.parse_args(['--node-selector', text]).node_selector
    assert matches(selector, {'example.com/pool': 'gpu', 'zone': 'a'}) == selects
