"""Leaders, followers, and counters across processes and gaps."""

import pytest
from datadog_checks.kueue.scrape.page import PageFacts
from datadog_checks.kueue.scrape.scraper import CONNECTIONS_TO_FIND_LEADER

from .mock import Agent, health, tags, values
from .pages import RELEASES, admitted, build, captured, family, histogram, pending, process

LEADER, FOLLOWER = ',replica_role="leader"', ',replica_role="follower"'
ADMITTED, CPU = 'kueue.admitted.workloads.count', 'kueue.process.cpu.seconds.count'


@pytest.mark.parametrize('role', ['', FOLLOWER])
def test_a_follower_gives_only_its_process(agent, role):
    agent.scrape(build('v0.19.2') + pending(4, role) + process(leader=False))
    assert values('pending_workloads') == []
    assert values('build_info') == [1]
    assert values('process.cpu.seconds.count') == [1]


@pytest.mark.parametrize(('option', 'expected'), [(True, [4]), ('true', [4]), ('false', [])])
def test_a_followers_queues_are_collected_on_request(endpoint, option, expected):
    Agent(endpoint, collect_follower_metrics=option).scrape(pending(4, FOLLOWER) + process(leader=False))
    assert values('pending_workloads') == expected


@pytest.mark.parametrize('role', ['', ',replica_role="standalone"'])
def test_a_page_with_no_election_is_a_sole_replica(agent, role):
    agent.scrape(pending(4, role))
    assert values('pending_workloads') == [4]
    assert agent.scraper.page.leader


def test_the_leader_keeps_a_follower_gauge_only_until_it_has_a_twin(agent):
    stale, fresh = f'{{cluster_queue="a"{FOLLOWER}}} 1', f'{{cluster_queue="a"{LEADER}}} 2'
    other = f'{{cluster_queue="b"{FOLLOWER}}} 3'
    for samples, expected in [([stale, other], [1, 3]), ([stale, fresh, other], [2, 3])]:
        agent.scrape(family('kueue_pending_workloads', 'gauge', *samples) + process(leader=True))
        assert sorted(values('pending_workloads')) == expected


def test_the_leader_drops_what_it_counted_as_a_follower(agent):
    latency = histogram('kueue_workload_eviction_latency_seconds', FOLLOWER[1:], {1: 1, '+Inf': 1}, 1)
    agent.scrape(admitted(9, FOLLOWER) + latency + process(leader=True))
    assert values('admitted.workloads.count') == values('workload.eviction_latency.seconds.count') == []


def test_a_custom_label_is_not_taken_for_the_role(agent):
    agent.scrape(admitted(9, ',custom_replica_role="follower"' + LEADER) + process(leader=True))
    assert values('admitted.workloads.count') == [9]


def test_filters_do_not_change_the_facts(endpoint):
    agent = Agent(endpoint, exclude_metrics=['.*'], raw_line_filters=['leader_election', 'build_info'])
    agent.scrape(build('v0.19.2') + pending(1) + process(leader=False, started=12.5))
    assert agent.scraper.page == PageFacts(False, 'v0.19.2', True, False, 12.5)


@pytest.mark.parametrize('release', RELEASES)
def test_facts_of_real_pages_are_fetched_without_a_submission(endpoint, agent, aggregator, release):
    endpoint.serve(captured(release, 1)[0])
    assert not agent.scraper.fetch_facts().leader
    endpoint.serve(captured(release, 0)[-1])
    facts = agent.scraper.fetch_facts()
    assert facts.leader
    assert facts.has_queues
    assert facts.has_resource_metrics
    assert facts.version == (None if release == 'v0.11.9' else release)
    assert aggregator.metric_names == []
    assert health() == []


def test_the_first_increment_counts_but_not_what_came_before_the_agent(agent):
    agent.scrape(admitted(5000))
    agent.scrape(admitted(5000) + family('kueue_evicted_workloads_total', 'counter', '{cluster_queue="a"} 1'))
    assert +agent.counted == {'kueue.evicted_workloads.count': 1}


@pytest.mark.parametrize(('started', 'expected'), [(1500, 0), (2500, 7)])
def test_use_process_start_time_counts_a_kueue_younger_than_the_agent(endpoint, datadog_agent, started, expected):
    datadog_agent.set_process_start_time(2000)
    agent = Agent(endpoint, use_process_start_time=True)
    agent.scrape(admitted(7) + process(leader=True, started=started))
    assert agent.counted[ADMITTED] == expected


def test_no_spike_follows_failed_scrapes(agent):
    agent.scrape(admitted(5000))
    for _ in range(3):
        assert agent.run('<html>')
    agent.scrape(admitted(5002) + family('kueue_evicted_workloads_total', 'counter', ' 900'))
    assert agent.counted == {ADMITTED: 2}


def test_a_promoted_replica_counts_its_new_series_from_zero(agent):
    agent.scrape(process(leader=False, cpu=100))
    agent.scrape(admitted(3, LEADER) + process(leader=True, cpu=101))
    assert agent.counted == {ADMITTED: 3, CPU: 1}


def test_behind_the_service_fresh_connections_find_the_leader(endpoint):
    agent = Agent(endpoint, behind_service=True)
    for _ in range(3):
        agent.scrape(process(leader=False), process(leader=False), pending(4) + process(leader=True, started=5))
        assert tags('pending_workloads') == {'kueue_cluster_queue:a'}
        assert len(health()) == 1


def test_over_https_the_connection_to_the_leader_is_kept(tls_endpoint):
    agent = Agent(tls_endpoint, behind_service=True, tls_ca_cert=tls_endpoint.ca)
    for _ in range(3):
        agent.scrape(process(leader=False), pending(4) + process(leader=True, started=5))
        assert values('pending_workloads') == [4]
    assert tls_endpoint.connections == 2
    assert len(tls_endpoint.requests) == 4


def test_the_search_for_a_leader_ends(endpoint):
    agent = Agent(endpoint, behind_service=True)
    agent.scrape(process(leader=False))
    assert len(endpoint.requests) == CONNECTIONS_TO_FIND_LEADER
    assert not agent.scraper.page.leader


@pytest.mark.parametrize('other_leads', [False, True])
def test_behind_the_service_no_lifetime_total_is_taken_for_growth(endpoint, other_leads):
    agent = Agent(endpoint, behind_service=True)
    for growth in (0, 1, 2):
        agent.scrape(admitted(0) + process(other_leads, started=1, cpu=10))
        agent.scrape(admitted(5000 + growth) + pending(4) + process(leader=True, started=2, cpu=9000 + growth))
    assert agent.counted == {ADMITTED: 2, CPU: 2}
    assert 'kueue_process:2.00' in tags('admitted.workloads.count')
    assert tags('pending_workloads') == {'kueue_cluster_queue:a'}


LEADERS_PAGE = admitted(5000) + pending(4) + process(leader=True, started=1000, cpu=9000)


@pytest.mark.parametrize('follower_started', [999, 1000, 1001, 500, 1500])
def test_a_bare_address_where_a_follower_answers_first_is_found_to_be_a_service(endpoint, follower_started):
    agent = Agent(endpoint)
    agent.scrape(process(leader=False, started=follower_started), LEADERS_PAGE)
    assert agent.scraper.behind_service
    assert values('pending_workloads') == [4]


def test_a_bare_address_where_the_leader_answers_first_loses_and_invents_nothing(endpoint):
    agent = Agent(endpoint)
    for _ in range(4):
        agent.scrape(LEADERS_PAGE, process(leader=False, started=500, cpu=10))
        assert tags('admitted.workloads.count') == {'kueue_cluster_queue:a'}
    assert agent.scraper.behind_service
    assert +agent.counted == {}


def test_a_kept_connection_does_not_hide_the_service(tls_endpoint):
    agent = Agent(tls_endpoint, tls_ca_cert=tls_endpoint.ca)
    agent.scrape(process(leader=False, started=500))
    for _ in range(2):
        agent.scrape(process(leader=False, started=500), LEADERS_PAGE)
    assert agent.scraper.behind_service


def test_restarts_promotions_and_clock_adjustments_of_one_pod_are_no_service(agent):
    for leader, started in [(False, 100), (True, 100), (True, 101), (True, 100), (False, 200), (True, 200), (True, 50)]:
        agent.scrape(process(leader, started))
        assert not agent.scraper.behind_service
        assert tags('process.cpu.seconds.count') == set()


def test_a_follower_at_a_bare_address_is_probed_only_once(endpoint, agent):
    for _ in range(3):
        agent.scrape(process(leader=False))
    assert len(endpoint.requests) == CONNECTIONS_TO_FIND_LEADER + 2


def test_the_address_of_a_pod_is_never_probed(endpoint):
    agent = Agent(endpoint, tags=['kube_endpoint_ip:127.0.0.1'])
    for _ in range(3):
        agent.scrape(process(leader=False, started=500), LEADERS_PAGE)
    assert len(endpoint.requests) == 3
    assert not agent.scraper.behind_service


@pytest.mark.parametrize('started', ['NaN', '+Inf', '-5', '0', '1e300', '1.8e12'])
def test_an_absurd_start_time_counts_as_none_and_stops_nothing(endpoint, started):
    agent, early = Agent(endpoint, behind_service=True), family('controller_runtime_active_workers', 'gauge', ' 1')
    agent.scrape(early + pending(3) + process(leader=True))
    agent.scrape(early + pending(4) + process(leader=True, started=started))
    assert agent.scraper.page.started is None
    assert values('pending_workloads') == [4]
    assert values('process.uptime.seconds') == []
