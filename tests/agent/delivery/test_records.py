"""Records in a checkpoint: by the names of their fields, and as format 1 stored them."""

import orjson
import pytest
from datadog_checks.kueue.agent.delivery import format1
from datadog_checks.kueue.agent.delivery.records import FIELDS, RecordReader
from datadog_checks.kueue.agent.delivery.refresh import refreshed
from datadog_checks.kueue.sources.workloads import decode_workload
from datadog_checks.kueue.state.history import Run
from datadog_checks.kueue.state.job import Job, first_sight

from ...builders import GPU, Life

T = 1_800_000_000


def test_fields_that_were_added_removed_or_reordered_since_need_no_migration():
    stored_fields = FIELDS | {'Run': ['since_removed', 'started_at', 'ended_at']}
    assert RecordReader(stored_fields).read(Run, ['x', 1, 2]) == Run(ended_at=2, started_at=1)


@pytest.mark.parametrize('damaged', [[], None, [[1, 2]], [['uid', 7]]])
def test_a_damaged_record_raises(damaged):
    with pytest.raises((LookupError, TypeError, ValueError)):
        RecordReader(FIELDS).read(Job, damaged)


def test_jobs_of_one_shape_share_their_pod_sets_again():
    jobs = [first_sight(decode_workload(Life(name, T).wait(T))) for name in 'ab']
    reader = RecordReader(FIELDS)
    first, second = (reader.read(Job, value) for value in orjson.loads(orjson.dumps(jobs, default=tuple)))
    assert [first, second] == jobs
    assert first.workload.pod_sets is second.workload.pod_sets


def test_a_format_1_job_and_a_list_give_the_record_that_the_decoder_would():
    stored = [
        *('uid-team-a', 'team', 'job-a', 'gpu', T, T + 5, T + 5, 0, 0, '', 'Job', 'a', [[GPU, 'h100', 1000]]),
        *('research', T + 5, T + 5, 0, False, 0, '', T, '', '', 0, 0, '', '', '', [], 0, '', '', '', '', '', True),
    ]
    listed = decode_workload(Life('a', T, labels={'user': 'ann'}).admit(T + 5), {'user'})
    job = refreshed(format1.job([stored, 'research', '', False, 3, [], False]), listed)
    assert job.workload == listed
    assert job.transitions == 3


def test_a_refresh_adds_labels_and_does_not_skip_what_happened_since():
    life = Life('a', T, labels={'user': 'ann'})
    stored = first_sight(decode_workload(life.wait(T)))
    job = refreshed(stored, decode_workload(life.admit(T + 5), {'user'}))
    assert job.workload.labels == (('user', 'ann'),)
    assert job.workload.admitted_at is None
