import pytest
from datadog_checks.kueue.agent.processes import Processes
from datadog_checks.kueue.scrape.page import PageFacts

from ..runner import START
from ..scrape.pages import RELEASES, captured, pending, process

NOW = 10_000
OLD, OTHER, NEW = 500.25, 501.79, NOW + 40.5  # start times


def counted(pages, agent_started=None):
    """Restarts and leader changes. A negative start time stands for a follower."""
    processes = Processes(NOW, agent_started)
    seen = [processes.see(PageFacts(started > 0, '', True, True, abs(started))) for started in pages]
    return tuple(sum(each[name] for each in seen) for name in ('process.restarts', 'leader_election.changes'))


@pytest.mark.parametrize(
    ('pages', 'expected'),
    [
        pytest.param([OLD, OLD], (0, 0), id='steady'),
        pytest.param([OLD, OLD + 1, OLD - 1, OLD], (0, 0), id='the boot time wobbles'),
        pytest.param([OLD, -OTHER, OLD, -OTHER], (0, 0), id='a Service alternates'),
        pytest.param([-OTHER, OLD], (0, 0), id='a Service gives the follower first'),
        pytest.param([-OTHER, OTHER, OTHER], (0, 1), id='the follower takes over'),
        pytest.param([OLD, OTHER, OLD, OTHER], (0, 1), id='a dying leader still answers'),
        pytest.param([OLD, -NEW, -NEW], (1, 0), id='the leader comes back as a follower'),
        pytest.param([OLD, NEW, NEW], (1, 1), id='a sole replica restarts'),
        pytest.param([OLD, -NEW, OTHER, -NEW, NEW], (1, 2), id='two failovers behind a Service'),
        pytest.param([NOW - 30], (0, 0), id='a cluster check moves just after a restart'),
    ],
)
def test_each_change_is_counted_once(pages, expected):
    assert counted(pages) == expected


@pytest.mark.parametrize(
    ('started', 'agent_started', 'expected'),
    [(NOW - 30, 100, (1, 1)), (NOW - 30, NOW - 10, (0, 0)), (NOW - 3000, 100, (0, 0))],
    ids=['a pod is ready again', 'the Agent restarts', 'the configuration is edited'],
)
def test_a_new_instance_counts_only_the_start_that_it_was_made_for(started, agent_started, expected):
    assert counted([started, started], agent_started) == expected


def test_a_restart_is_counted_across_failed_scrapes_and_not_again_by_a_new_agent(api, agents, clock):
    api.pages['0'] = pending(1) + process(True, START - 500)
    agent = agents(collect_workload_events=False).run()
    api.pages.clear()
    agent.run()
    api.pages['0'] = pending(1) + process(True, clock.tick() - 5)
    agent.run().run().restart()
    agent.run().run()
    assert totals(agent) == [1, 1]


@pytest.mark.parametrize('release', RELEASES)
def test_a_recorded_failover_is_one_change_over_both_instances(api, agents, clock, release):
    found = []
    for replica in (0, 1):
        agent = agents(collect_workload_events=False, exclude_metrics=['^(?!process_)'])
        for api.pages['0'] in captured(release, replica):
            agent.run()
        found.append(totals(agent))
    assert sorted(found) == [[0, 0], [0, 1]]


def restarted_pod(api, agents, clock, datadog_agent, **options):
    datadog_agent.set_process_start_time(START - 5000)
    api.pages['0'] = pending(1) + process(True, clock.now - 30)
    return agents(collect_workload_events=False, **options)


def totals(*instances):
    return [sum(each.count(name) for each in instances) for name in ('process.restarts', 'leader_election.changes')]


def test_an_edit_just_after_a_start_does_not_count_it_again(api, agents, clock, datadog_agent):
    agent = restarted_pod(api, agents, clock, datadog_agent).run()
    agent.instance['timeout'] = 5
    agent.restart()
    assert totals(agent.run().run()) == [1, 1]
    api.pages['0'] = pending(1) + process(True, clock.tick() - 5)
    assert totals(agent.run()) == [2, 2]


def test_shards_on_one_agent_count_a_start_once(api, agents, clock, datadog_agent):
    shards = [restarted_pod(api, agents, clock, datadog_agent, workload_events_namespaces=[name]) for name in 'ab']
    shards[1].cache = shards[0].cache
    assert totals(*(shard.run() for shard in shards)) == [1, 1]


@pytest.mark.parametrize('options', [{'exclude_metrics': ['.+']}, {'metrics': ['kueue_pending_workloads']}])
def test_a_shard_that_leaves_the_page_to_another_counts_nothing(api, agents, clock, datadog_agent, options):
    shards = [restarted_pod(api, agents, clock, datadog_agent, **each) for each in (options, {})]
    assert [totals(shard.run()) for shard in shards] == [[0, 0], [1, 1]]
