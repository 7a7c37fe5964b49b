"""Writes metadata.csv and docs/metrics.md from the catalog.

usage: python scripts/generate.py
"""

import csv
import io
from pathlib import Path

from datadog_checks.kueue import catalog
from datadog_checks.kueue.catalog import Metric

ROOT = Path(__file__).resolve().parent.parent

COLUMNS = (
    'metric_name,metric_type,interval,unit_name,per_unit_name,description,orientation,integration,short_name,'
    'curated_metric,sample_tags'
)
SECTIONS = {
    'Workloads and the API': catalog.DERIVED,
    'ClusterQueues': catalog.CLUSTER_QUEUES,
    'LocalQueues': catalog.LOCAL_QUEUES,
    'Cohorts': catalog.COHORTS,
    'Scheduler': catalog.SCHEDULER,
    'Process': catalog.RUNTIME,
}
INTRODUCTION = """\
# Metrics

`scripts/generate.py` writes this page from `kueue/catalog`. The check works out the first section itself, mostly
from the Kubernetes API: see [workload-metrics.md](workload-metrics.md). The rest is from Kueue's `/metrics` page, as
[scraping.md](scraping.md) describes. Tags are those of the newest Kueue; an older release
lacks some tags and some metrics.

| Notation | Sent as |
|---|---|
| `<r>` | `cpu` (cores), `memory` (bytes), `gpu` (whole devices) or `other`, each with a `resource` tag |
| histogram | The counts `.sum`, `.count` and `.bucket`, the last with an `upper_bound` tag |
| summary | The counts `.sum` and `.count`, and the gauge `.quantile` with a `quantile` tag |
"""


def metadata() -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator='\n')
    writer.writerow(COLUMNS.split(','))
    for name, m in sorted(catalog.submitted().items()):
        writer.writerow([name, m.type, '', m.unit, '', m.description, 0, 'kueue', '', '', ','.join(m.tags)])
    return text.getvalue()


def row(metric: Metric) -> str:
    name, unit = metric.name, metric.unit
    if metric.per_resource:
        name, unit = f'{name}.<r>', f'resource-{unit}' if unit else 'resource'
    elif metric.type not in ('histogram', 'summary'):
        [part] = metric.parts()
        name, metric = part.name, part
    tags = ', '.join(f'`{tag}`' for tag in metric.tags)
    return f'| `kueue.{name}` | {metric.type} | {unit} | {tags} | {metric.description} |\n'


def reference() -> str:
    head = '| Metric | Type | Unit | Tags | Meaning |\n|---|---|---|---|---|\n'
    sections = (f'\n## {title}\n\n{head}' + ''.join(map(row, metrics)) for title, metrics in SECTIONS.items())
    return INTRODUCTION + ''.join(sections)


def files() -> dict[Path, str]:
    return {ROOT / 'metadata.csv': metadata(), ROOT / 'docs/metrics.md': reference()}


if __name__ == '__main__':
    for path, content in files().items():
        path.write_text(content)
