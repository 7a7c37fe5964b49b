"""The assets, as they are on disk."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / 'tests/fixtures'
RELEASES = sorted(path.parent.name for path in FIXTURES.glob('v*/recording.jsonl.gz'))


def read(path):
    return json.loads((ROOT / path).read_text())


DASHBOARDS = {path.stem: read(path) for path in sorted(ROOT.glob('assets/dashboards/*.json'))}
MONITORS = {path.stem: read(path)['definition'] for path in sorted(ROOT.glob('assets/monitors/*.json'))}
SERVICE_CHECKS = {check['check']: check for check in read('assets/service_checks.json')}
LOGS = yaml.safe_load((ROOT / 'assets/logs/kueue.yaml').read_text())
WIDGETS = [
    widget['definition']
    for dashboard in DASHBOARDS.values()
    for group in dashboard['widgets']
    for widget in group['definition']['widgets']
]
