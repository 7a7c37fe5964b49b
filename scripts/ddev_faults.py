"""Proves that ddev's validations look at this project: each must fail on a copy with a fault planted for it."""

import shutil
import sys
import tempfile
from pathlib import Path

from ddev_stage import ROOT, VALIDATIONS, validate

FAULTS = {  # validation: (file, text, replacement)
    'config': ('kueue/data/conf.yaml.example', 'max_events_per_run', 'max_events'),
    'models': ('kueue/config_models/defaults.py', 'return 1000', 'return 1'),
    'metadata': ('metadata.csv', ',gauge,', ',distribution,'),
    'dashboards': ('assets/dashboards/*.json', '"widgets"', '"gadgets"'),
    'service-checks': ('assets/service_checks.json', '"statuses"', '"states"'),
    'readmes': ('README.md', '## Overview', '## Summary'),
    'package': ('pyproject.toml', 'name = "datadog-kueue"', 'name = "other"'),
    'openmetrics': ('kueue/check.py', 'DEFAULT_METRIC_LIMIT = 0', 'pass'),
    'http': ('kueue/check.py', 'import time', 'import requests\nrequests.get(url)'),
    'imports': ('kueue/check.py', 'from datadog_checks.base import', 'from datadog_checks.checks import'),
}


def catches(name: str) -> bool:
    pattern, text, replacement = FAULTS[name]
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, 'project')
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns('.*', 'dev', 'tests', '__pycache__'))
        file = next(copy.glob(pattern))
        file.write_text(file.read_text().replace(text, replacement))
        return bool(validate(copy, [name], quiet=True))


if __name__ == '__main__':
    missed = [name for name in VALIDATIONS if not catches(name)]
    print(f'{len(VALIDATIONS) - len(missed)} of {len(VALIDATIONS)} validations caught their fault.')
    sys.exit(f'blind: {", ".join(missed)}' if missed else 0)
