"""Runs ddev's validations on a tree in the shape that ddev expects. On our own root they check nothing and pass.

usage: python scripts/ddev_stage.py [--sync] [VALIDATION...]     (ddev must be on PATH)
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GENERATORS = ['config', 'models']
VALIDATIONS = [
    *GENERATORS,
    *('metadata', 'dashboards', 'service-checks', 'readmes', 'package', 'openmetrics', 'http', 'imports'),
]


def stage(root: Path, folder: Path) -> Path:
    """Links the project into `folder`, so that generated files land in the project. Returns ddev's configuration."""
    check = folder / 'kueue'
    subprocess.run(['git', 'init', '-q', folder], check=True)
    # File by file: some validations do not look into a linked directory.
    shutil.copytree(root / 'kueue', check / 'datadog_checks/kueue', copy_function=os.symlink)
    for name in ('assets', 'metadata.csv', 'manifest.json'):
        (check / name).symlink_to(root / name)
    # ddev accepts only pictures that Datadog's own repositories host. tests/test_docs.py checks that ours exist.
    (check / 'README.md').write_text(re.sub(r'(?m)^!\[.*\n', '', (root / 'README.md').read_text()))
    project = (root / 'pyproject.toml').read_text()
    (check / 'pyproject.toml').write_text(project.replace('"kueue/__about__', '"datadog_checks/kueue/__about__'))
    config = folder / 'ddev.toml'
    config.write_text(f'upgrade_check = false\nrepo = "extras"\n[repos]\nextras = "{folder}"\n')
    return config


def validate(root: Path, names: list[str], sync: bool = False, quiet: bool = False) -> list[str]:
    """Returns the validations that failed."""
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {'DDEV_CONFIG': str(stage(root, Path(folder)))}
        flags = ['--sync'] if sync else []
        commands = {name: ['ddev', 'validate', name, *flags, 'kueue'] for name in names}
        return [name for name in names if subprocess.run(commands[name], env=env, capture_output=quiet).returncode]


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--sync', action='store_true', help='regenerate conf.yaml.example and config_models')
    parser.add_argument('names', nargs='*')
    args = parser.parse_args()
    failed = validate(ROOT, args.names or (GENERATORS if args.sync else VALIDATIONS), args.sync)
    sys.exit(f'failed: {", ".join(failed)}' if failed else 0)
