"""Finds the check's configurations in YAML: a conf.yaml, Helm values, or an Autodiscovery annotation."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / 'assets/deploy'


def manifests(name):
    return list(yaml.safe_load_all((DEPLOY / name).read_text()))


def default_install():
    """The objects that `kubectl apply -k assets/deploy` makes."""
    [kustomization] = manifests('kustomization.yaml')
    return [raw for name in kustomization['resources'] for raw in manifests(name)]


def configurations(node):
    """Each as a conf.yaml's mapping. An instance shown alone is wrapped in one."""
    if isinstance(node, list):
        for item in node:
            yield from configurations(item)
    elif isinstance(node, dict):
        if 'instances' in node:
            yield node
        elif 'openmetrics_endpoint' in node:
            yield {'instances': [node]}
        else:
            for key, value in node.items():
                yield from configurations(_embedded(str(key), value))


def _embedded(key, value):
    if key.startswith('ad.datadoghq.com/') and key.endswith('.checks'):
        return json.loads(value)['kueue']  # strictly, as the Agent does
    if key.startswith('ad.datadoghq.com/') and key.endswith('.instances'):
        return json.loads(value)
    return yaml.safe_load(value) if key == 'kueue.yaml' else value
