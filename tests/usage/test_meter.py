"""The running totals, their audit, and the tags that split them."""

from datadog_checks.kueue.agent import job_tags
from datadog_checks.kueue.agent.workload_reports import AUDIT_SECONDS

from ..builders import Life
from ..state.follower import Follower

T = 1_800_000_000
BY_USER = {'example.com/user': 'user'}


def job_of(user, name=None, **options):
    return Life(name or user, T, labels={'example.com/user': user}, **options)


def test_a_change_that_the_meter_missed_is_mended_within_the_hour():
    follower = Follower(T, [(gone := Life('a', T, gpus=8)).admit(T)]).run(T)
    follower.watch(T, gone.finish(T), Life('b', T, gpus=2).admit(T)).store.take_updates()
    assert follower.run(T + 15).gauge('workload.held_resources') == 8
    assert follower.run(T + AUDIT_SECONDS).run(T + AUDIT_SECONDS + 15).gauge('workload.held_resources') == 2


def test_time_and_events_are_tagged_by_label():
    ann, bob = job_of('Ann', gpus=2), job_of('bob')
    follower = Follower(T, [ann.admit(T), bob.wait(T), Life('c', T).admit(T)], labels=BY_USER).run(T + 5).restart()
    follower.watch(T + 10, ann.finish(T + 10, 'Failed')).run(T + 15)
    assert follower.count_by('workload.held_time', 'user') == {'ann': 20, None: 15}
    assert follower.count('workload.ended_time', 'user:ann', 'kueue_outcome:failed') == 20
    assert follower.gauge('workload.oldest_wait.seconds', 'user:bob') == 15
    assert 'user:ann' in follower.events[-1].tags


def test_a_label_that_changes_moves_the_job_from_then_on():
    job = job_of('ann')
    follower = Follower(T, [job.admit(T)], labels=BY_USER)
    job.metadata['labels'] = {'example.com/user': 'bob'}
    follower.watch(T + 10, job.write(T + 10)).run(T + 15)
    assert follower.count_by('workload.held_time', 'user') == {'ann': 10, 'bob': 5}


def test_a_labels_value_stays_one_tag():
    follower = Follower(T, [job_of('x,env:prod \x1b@', 'a').admit(T)], labels=BY_USER).run(T + 1)
    assert list(follower.count_by('workload.held_time', 'user')) == ['x_env:prod___']


def test_values_beyond_the_limit_are_other_and_a_restart_keeps_the_same_ones(monkeypatch):
    monkeypatch.setattr(job_tags, 'MAX_VALUES', 2)
    jobs = [job_of(user).admit(T) for user in 'abcd']
    follower = Follower(T, jobs, labels=BY_USER).run(T + 1)
    assert follower.count_by('workload.held_time', 'user') == {'a': 1, 'b': 1, 'other': 2}
    assert 'reached 2 values' in str(follower.reports.problems['labels'])
    restarted = job_tags.JobTags(BY_USER)
    restarted.restore(follower.reports.label_tags.export())
    assert [restarted.of(follower.decode(raw)) for raw in jobs[::-1]] == [('user:other',)] * 2 + [
        ('user:b',),
        ('user:a',),
    ]


def test_a_value_that_is_long_out_of_use_makes_room(monkeypatch):
    monkeypatch.setattr(job_tags, 'MAX_VALUES', 1)
    old = job_of('ann')
    follower = Follower(T, [old.admit(T)], labels=BY_USER).watch(T, old.finish(T))
    for hour in range(28):
        follower.run(now := T + 3600 * hour)
    follower.watch(now, job_of('bob').admit(now)).run(now + 1)
    assert follower.count('workload.held_time', 'user:bob') == 1
