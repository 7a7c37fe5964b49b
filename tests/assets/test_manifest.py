from datadog_checks.kueue.catalog import submitted

from .emitted import emitted
from .files import LOGS, RELEASES, ROOT, SERVICE_CHECKS, read

ASSETS = read('manifest.json')['assets']


def test_every_dashboard_and_monitor_is_listed_under_its_title_in_manifest_and_manual():
    manual = (ROOT / 'docs/dashboards-and-monitors.md').read_text()
    for kind in ('dashboards', 'monitors'):
        files = {read(path)['title']: str(path.relative_to(ROOT)) for path in ROOT.glob(f'assets/{kind}/*')}
        assert ASSETS[kind] == files
        assert [title for title in files if f'| {title} |' not in manual] == []


def test_manifest_names_the_pipelines_source():
    assert LOGS['pipeline']['filter']['query'] == f'source:{ASSETS["logs"]["source"]}'


def test_metric_that_proves_the_install_is_there_on_every_release():
    name = ASSETS['integration']['metrics']['check']
    assert name in submitted()
    assert all(name in emitted(release).metrics for release in RELEASES)


def test_service_checks_sent_are_those_declared():
    sent = [check for release in RELEASES for check in emitted(release).service_checks]
    assert {check['name'] for check in sent} == SERVICE_CHECKS.keys() - {'kueue.operator.health'}
    for check in sent:
        declared = SERVICE_CHECKS[check['name']]
        assert check['status'].lower() in declared['statuses']
        assert set(declared['groups']) <= {'host', *(tag.split(':')[0] for tag in check['tags'])}
