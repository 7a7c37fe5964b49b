"""Cuts the demo's recording from a fixture: the first replica while it leads, and only what the check reads."""

import gzip
from pathlib import Path

import orjson
from datadog_checks.kueue.cli.commands.demo import RECORDING
from datadog_checks.kueue.testing.replay import PLURALS, read_recording

SOURCE = Path(__file__).resolve().parent.parent / 'tests/fixtures/v0.19.2/recording.jsonl.gz'
TICKS = 12
FAMILIES = ('kueue_', 'leader_election_', 'process_')


def trim_object(raw: dict) -> None:
    raw['metadata']['managedFields'] = [{'time': entry['time']} for entry in raw['metadata'].get('managedFields', [])]
    for pod_set in raw['spec'].get('podSets', []):
        containers = pod_set['template']['spec']['containers']
        pod_set['template'] = {'spec': {'containers': [{'resources': each['resources']} for each in containers]}}


def main() -> None:
    records, kept = read_recording(SOURCE), []
    ticks = [record['t'] for record in records if record['kind'] == 'tick']
    for record in (record for record in records if record['t'] <= ticks[TICKS - 1]):
        if record['kind'] == 'metrics' and record['replica'] == 0:
            lines = record['body'].splitlines(keepends=True)
            record['body'] = ''.join(line for line in lines if line.removeprefix('# TYPE ').startswith(FAMILIES))
        elif record['kind'] == 'get' and record['t'] == ticks[0] and record['path'].rpartition('/')[2] in PLURALS:
            for raw in record['body']['items']:
                trim_object(raw)
        elif record['kind'] == 'watch' and record['event']['type'] != 'BOOKMARK':
            trim_object(record['event']['object'])
        elif record['kind'] != 'tick':
            continue
        kept.append(record)
    RECORDING.write_bytes(gzip.compress(b'\n'.join(map(orjson.dumps, kept)), mtime=0))


if __name__ == '__main__':
    main()
