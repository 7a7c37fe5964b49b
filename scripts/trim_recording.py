"""Cuts the demo's recording from a whole one, keeping only what the check and the commands read.

usage: python scripts/trim_recording.py RECORDING TICKS

RECORDING is in the format of tests/fixtures/v*/recording.jsonl.gz, with a list and a watch of each kind that a replay
serves. The demo asks its questions at the last of the first TICKS collection intervals.
"""

import gzip
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import orjson
from datadog_checks.kueue.cli.commands.demo import RECORDING
from datadog_checks.kueue.testing.replay import PLURALS, read_recording

FAMILIES = ('kueue_', 'leader_election_', 'process_')
# Each LocalQueue's histograms repeat those of its ClusterQueue, and are half of the page.
LEFT_OUT = re.compile(r'kueue_local_queue_\w+_time_seconds')
POD_SPEC_KEYS = ('nodeName', 'nodeSelector', 'affinity', 'tolerations', 'priority', 'schedulingGates', 'overhead')
CONTAINER_KEYS = ('name', 'resources', 'restartPolicy')


def only(fields: dict, keys: tuple[str, ...]) -> dict:
    return {key: fields[key] for key in keys if key in fields}


def is_kept(line: str) -> bool:
    sample = line.removeprefix('# TYPE ')
    return sample.startswith(FAMILIES) and not LEFT_OUT.match(sample)


def trim_pod_spec(spec: dict) -> dict:
    """Keeps what decides a pod's quota and place. Its environment, command and volumes are left out."""
    lists = only(spec, ('containers', 'initContainers'))
    containers = {key: [only(each, CONTAINER_KEYS) for each in listed] for key, listed in lists.items()}
    return only(spec, POD_SPEC_KEYS) | containers


def trim_object(plural: str, raw: dict) -> None:
    # Of the managed fields, only the time of the last write is read.
    times = [entry['time'] for entry in raw['metadata'].pop('managedFields', []) if 'time' in entry]
    raw['metadata']['managedFields'] = [{'time': max(times)}] if times else []
    if plural == 'pods':
        raw['spec'] = trim_pod_spec(raw['spec'])
    for pod_set in raw.get('spec', {}).get('podSets', []):
        pod_set['template']['spec'] = trim_pod_spec(pod_set['template']['spec'])


def trim_interval(records: list[dict], is_first: bool) -> Iterator[dict]:
    """Keeps each write of a Workload. Other kinds are only listed, so their last write in the interval is enough."""
    writes = [record for record in records if record['kind'] == 'watch' and record['event']['type'] != 'BOOKMARK']
    last_writes = {id(last) for last in {w['event']['object']['metadata']['uid']: w for w in writes}.values()}
    for record in records:
        plural = record.get('path', '').rpartition('/')[2]
        if record['kind'] == 'metrics' and record['replica'] == 0:
            record['body'] = ''.join(filter(is_kept, record['body'].splitlines(keepends=True)))
        elif record['kind'] == 'get' and is_first and plural in PLURALS:
            for raw in record['body']['items']:
                trim_object(plural, raw)
        elif record['kind'] == 'watch' and plural in PLURALS and record['event']['type'] != 'BOOKMARK':
            if plural != 'workloads' and id(record) not in last_writes:
                continue
            trim_object(plural, record['event']['object'])
        elif record['kind'] != 'tick':
            continue
        yield record


def main(source: Path, tick_count: int) -> None:
    records = read_recording(source)
    ticks = [record['t'] for record in records if record['kind'] == 'tick'][:tick_count]
    kept = []
    for start, end in zip([0, *ticks], ticks, strict=False):
        kept += trim_interval([record for record in records if start < record['t'] <= end], is_first=not start)
    RECORDING.write_bytes(gzip.compress(b'\n'.join(map(orjson.dumps, kept)), mtime=0))


if __name__ == '__main__':
    main(Path(sys.argv[1]), int(sys.argv[2]))
