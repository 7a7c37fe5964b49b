"""Pages to scrape: written in a line or two, or captured from a real Kueue."""

import gzip
import json
from functools import cache
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent.parent / 'fixtures'
RELEASES = sorted(path.parent.name for path in FIXTURES.glob('v*/recording.jsonl.gz'))


@cache
def captured(release, replica):
    with gzip.open(FIXTURES / release / 'recording.jsonl.gz', 'rt') as lines:
        records = [json.loads(line) for line in lines if '"metrics"' in line]
    return [record['body'] for record in records if record['kind'] == 'metrics' and record['replica'] == replica]


def family(name, kind, *samples):
    """Each sample is what follows the family's name on its line."""
    return f'# HELP {name} Help.\n# TYPE {name} {kind}\n' + ''.join(f'{name}{sample}\n' for sample in samples)


def histogram(name, labels, counts, total):
    """`counts` goes from bound to cumulative count."""
    buckets = [f'_bucket{{{labels},le="{bound}"}} {count}' for bound, count in counts.items()]
    return family(name, 'histogram', *buckets, f'_sum{{{labels}}} {total}', f'_count{{{labels}}} {counts["+Inf"]}')


def build(version):
    return family('kueue_build_info', 'gauge', f'{{git_version="{version}"}} 1')


def process(leader, started=1000, cpu=1):
    return (
        family('leader_election_master_status', 'gauge', f'{{name="c1f6bfd2.kueue.x-k8s.io"}} {int(leader)}')
        + family('process_cpu_seconds_total', 'counter', f' {cpu}')
        + family('process_start_time_seconds', 'gauge', f' {started}')
    )


def pending(value, labels=''):
    return family('kueue_pending_workloads', 'gauge', f'{{cluster_queue="a"{labels}}} {value}')


def admitted(value, labels=''):
    return family('kueue_admitted_workloads_total', 'counter', f'{{cluster_queue="a"{labels}}} {value}')
