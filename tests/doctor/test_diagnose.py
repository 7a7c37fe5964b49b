"""`agent diagnose`. The links that it shares with `doctor` have their faults planted in tests/cli/test_doctor.py."""

import json
from types import SimpleNamespace

import pytest
from datadog_checks.kueue.doctor.endpoint import check_endpoint
from datadog_checks.kueue.scrape.page import PageFacts

SUCCESS, FAIL, WARNING = range(3)


def diagnose(agent):
    return [(d['result'], d['name'], d['remediation']) for d in json.loads(agent.check.get_diagnoses())]


def test_a_sound_set_up_passes_before_the_first_run_and_submits_nothing(agents, aggregator):
    found = diagnose(agents())
    assert {result for result, _, _ in found} == {SUCCESS}
    assert {name for _, name, _ in found} == {
        'connect',
        'tls',
        'token',
        'page',
        'leader',
        'resources',
        'series',
        'api',
        'access',
    }
    assert aggregator.metric_names == []
    assert aggregator.service_check_names == []


def test_the_endpoint_and_the_api_are_judged_apart(api, agents):
    api.pages.clear()
    api.list_only = True
    fixes = {(result, name): fix for result, name, fix in diagnose(agents()) if fix}
    assert list(fixes) == [(FAIL, 'page'), (WARNING, 'access')]
    assert 'rbac-full.yaml' in fixes[WARNING, 'access']


def test_a_failing_api_is_asked_once(api, agents):
    api.fail_with(503)
    assert diagnose(agents())[-1][:2] == (FAIL, 'api')
    assert len(api.requests) == 1


def test_no_api_call_is_made_with_workloads_off(api, agents):
    agent = agents(collect_workload_events=False).run().run()
    assert diagnose(agent)[-1][:2] == (SUCCESS, 'series')
    assert api.requests == []


def test_a_bad_option_is_named(agents):
    [found] = json.loads(agents(max_events_per_run='many').check.get_diagnoses())
    assert found['result'] != SUCCESS
    assert 'max_events_per_run' in found['rawerror']


POD_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token'  # only a name here: nothing opens it


@pytest.mark.parametrize(
    ('verify', 'path', 'auth_token', 'result'),
    [
        (False, POD_TOKEN, None, 'warn'),
        (False, '/other', SimpleNamespace(reader={'path': POD_TOKEN}), 'warn'),
        (False, '/etc/kueue-check/token/token', None, 'pass'),
        (True, POD_TOKEN, None, 'pass'),
    ],
)
def test_the_agents_own_token_must_not_go_to_an_unverified_peer(verify, path, auth_token, result):
    page, http = PageFacts(True, '', True, True, None), SimpleNamespace(options={'verify': verify})
    scraper = SimpleNamespace(fetch_facts=lambda: page, http=http, behind_service=False)
    config = SimpleNamespace(
        openmetrics_endpoint='https://127.0.0.1', bearer_token_auth=True, bearer_token_path=path, auth_token=auth_token
    )
    [tls] = (finding for finding in check_endpoint(scraper, config) if finding.link == 'tls')
    assert tls.result == result
    assert ('metrics-token.yaml' in tls.fix) == (result == 'warn')
