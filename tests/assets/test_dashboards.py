import json
import re
from itertools import product

import pytest

from .emitted import emitted
from .files import DASHBOARDS, LOGS, RELEASES, SERVICE_CHECKS, WIDGETS
from .log_pipeline import process
from .queries import Query
from .scenarios import lasting, multikueue_manager, multikueue_worker

each_dashboard = pytest.mark.parametrize('dashboard', DASHBOARDS.values(), ids=DASHBOARDS)
REQUESTS = [request for widget in WIDGETS for request in widget.get('requests', ())]
QUERIES = [Query.parse(query['query']) for request in REQUESTS for query in request.get('queries', ())]


def streams(source):
    return [r['query']['query_string'] for r in REQUESTS if r.get('query', {}).get('data_source') == source]


def test_overview_follows_numbered_questions():
    titles = [group['definition']['title'] for group in DASHBOARDS['kueue_overview']['widgets'][1:]]
    assert [re.fullmatch(r'(\d+)\. .+\?', title)[1] for title in titles] == [str(n) for n in range(1, len(titles) + 1)]


@each_dashboard
def test_variables_used_are_those_declared(dashboard):
    declared = {variable['name']: variable for variable in dashboard['template_variables']}
    assert set(re.findall(r'\$(\w+)', json.dumps(dashboard))) == declared.keys()
    for name, variable in declared.items():
        if variable.get('type') != 'group':
            assert variable['prefix'] == name
            assert variable['default'] == '*'


def test_no_dashboard_has_the_name_of_datadogs():
    assert 'Kueue Overview' not in [dashboard['title'] for dashboard in DASHBOARDS.values()]


def test_every_figure_has_a_unit():
    formulas = [formula for request in REQUESTS for formula in request.get('formulas', ())]
    assert formulas
    assert [formula for formula in formulas if not formula.get('number_format', {}).get('unit')] == []


def test_quota_that_queues_or_flavors_share_is_never_added_up():
    shared = [query for query in QUERIES if re.search(r'available_quota|free_quota|topology\.', query.metric)]
    assert shared
    for query in shared:
        assert query.aggregate == 'max'
        assert 'kueue_resource_flavor' in query.by


def test_a_sum_over_clusters_leaves_out_the_copies_on_multikueue_workers():
    """Kueue's own figures and the quota have no mark of a copy, so they are shown for each cluster apart."""
    about_kueue_itself = re.compile(r'kueue\.(process|controller|feed|leader_election|admission_attempt)\.')
    for query in QUERIES:
        if query.aggregate == 'sum' and not about_kueue_itself.match(query.metric):
            assert 'kube_cluster_name' in query.by or ('kueue_origin', ['*'], False) in query.filters, query
    assert all('-kueue_origin:*' in search for search in streams('event_stream'))


@pytest.mark.parametrize(('title', 'expected'), [('Waiting Workloads', 1), ('GPUs held', 4 + 4 + 12)])
def test_a_manager_and_its_worker_count_each_job_once(title, expected):
    """The manager holds quota for both of its jobs, and the worker for one of its own."""
    sent = [lasting(multikueue_manager, 'manager').metrics, lasting(multikueue_worker, 'north').metrics]
    [widget] = [widget for widget in WIDGETS if widget.get('title') == title]
    query = Query.parse(widget['requests'][0]['queries'][0]['query'])
    assert sum(query.evaluate(metrics).get(((), 0), 0) for metrics in sent) == expected


@each_dashboard
def test_widgets_fill_their_group_without_overlap(dashboard):
    for parent in (dashboard, *(group['definition'] for group in dashboard['widgets'])):
        cells = [
            cell
            for x, y, width, height in (widget['layout'].values() for widget in parent['widgets'])
            for cell in product(range(y, y + height), range(x, x + width))
        ]
        assert sorted(cells) == list(product(range(len(cells) // 12), range(12)))


@each_dashboard
def test_no_image_or_fixed_colour_spoils_dark_mode(dashboard):
    assert not re.search(r'"image"|!\[|#[0-9a-fA-F]{3}|custom_[bf]g_color|"white"', json.dumps(dashboard))


def test_queries_of_one_widget_are_narrowed_and_grouped_alike():
    """Or a ratio would divide one team's figure by everyone's."""
    for request in (request for request in REQUESTS if 'queries' in request):
        queries = [Query.parse(query['query']) for query in request['queries']]
        assert all((query.variables, query.by) == (queries[0].variables, queries[0].by) for query in queries)
        used = re.findall(r'query\d', ' '.join(formula['formula'] for formula in request['formulas']))
        assert set(used) == {query['name'] for query in request['queries']}


def test_sums_of_seconds_are_never_shown_raw():
    for request in REQUESTS:
        for query in request.get('queries', ()):
            if re.search(r'(_time\.gpu|\.seconds\.sum)\{.*as_count', query['query']):
                assert all(' / ' in formula['formula'] for formula in request['formulas'])


@pytest.mark.parametrize('release', RELEASES)
@pytest.mark.parametrize('search', streams('event_stream'))
def test_event_list_finds_events_that_carry_its_variables(search, release):
    wanted, variables = dict(re.findall(r'(\w+):(\w+)', search)), set(re.findall(r'\$(\w+)', search))
    assert any(tags.items() >= wanted.items() and tags.keys() >= variables for _, _, tags in emitted(release).events)


def test_log_list_finds_errors_and_is_not_narrowed_by_a_team():
    [search] = streams('logs_stream')
    assert search.startswith(LOGS['pipeline']['filter']['query'])
    assert re.findall(r'\$(\w+)', search) == ['kube_cluster_name']
    statuses = {process(json.dumps({'level': level})).status for level in ('error', 'fatal')}
    assert set(re.search(r'status:\((.*)\)', search)[1].split(' OR ')) == statuses


def test_every_service_check_is_shown():
    assert {widget['check'] for widget in WIDGETS if widget['type'] == 'check_status'} == SERVICE_CHECKS.keys()
