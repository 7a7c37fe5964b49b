import subprocess
import sys

import pytest
from datadog_checks.kueue.cli.main import main

from ..servers.process import HOST, free_port


def rebalance(*flags):
    return main(['rebalance', '--apply', f'--prometheus-url=http://{HOST}:{free_port()}', *flags])


@pytest.mark.parametrize(
    ('flags', 'message'),
    [
        (['--cpu-threshold=60', '--cpu-target=61'], '--cpu-target (61) is above --cpu-threshold (60)'),
        (['--memory-target=85.5'], '--memory-target (85.5) is above --memory-threshold (80)'),
        (['--cluster-label=a"b'], 'not a label name'),
        (['--cpu-threshold=50'], 'Cannot load the kubeconfig'),  # the default target follows its threshold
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
