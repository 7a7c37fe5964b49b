"""The captured payloads of four Kueue releases, through the real check, held against Kueue's own counters."""

import re
from collections import Counter
from pathlib import Path

import pytest
from datadog_checks.kueue.testing.replay import Replay, read_recording
from datadog_checks.kueue.testing.submissions import tag

FIXTURES = sorted(Path(__file__).parent.glob('fixtures/v*/recording.jsonl.gz'))
LEADERS_TICKS = 14


def total(page, family):
    return sum(float(value) for value in re.findall(rf'^{family}{{.*}} (\S+)$', page, re.MULTILINE))


@pytest.mark.parametrize('path', FIXTURES, ids=lambda path: path.parent.name)
def test_events_and_gauges_agree_with_kueue(api, agents, path):
    replay, agent, pages = Replay(read_recording(path), api), agents(), []
    agent.check.client = replay.client()
    for _ in zip(range(LEADERS_TICKS), replay.ticks(), strict=False):
        pages.append(api.pages['0'])
        agent.run()
        assert (agent.last.errors, agent.overwritten()) == ([], [])
        assert {check['status'] for check in agent.last.service_checks} == {'OK'}
    told = Counter(kind for _, kind in agent.story)
    for kind in ('quota_reserved', 'admitted', 'evicted'):
        first, last = (total(page, f'kueue_{kind}_workloads_total') for page in (pages[0], pages[-1]))
        assert agent.count('workload.transitions', kueue_transition=kind) == told[kind]
        # Up to v0.12 Kueue counts a few preemptions twice.
        twice = 0.05 * told[kind] if kind == 'evicted' and 'kueue_build_info' not in pages[0] else 0
        assert 0 <= last - first - told[kind] <= twice
    assert (agent.gauge('workload.held_resources.gpu') or 0) == agent.gauge('cluster_queue.resource_reservation.gpu')
    assert agent.warnings == []

    causes = {(tag(e, 'kueue_owner_name'), tag(e, 'kueue_wait_cause')) for e in agent.events}
    assert {('too-big', 'exceeds_max_quota'), ('typo-queue', 'queue_missing')} <= causes
    assert not any(cause == 'other' for _, cause in causes)
    admitted = {name for name, kind in agent.story if kind == 'admitted'}
    assert not admitted & {name for name, cause in causes if cause == 'exceeds_max_quota'}
