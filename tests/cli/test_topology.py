import pytest
from datadog_checks.kueue.cli.render.topology import MOST_ROWS

from .site import HOSTNAME, rows, site_fixture  # noqa: F401


@pytest.fixture
def racks(site):
    site.racks(2, 2)
    site.queue('nlp', 32)
    site.running('nlp', 'train', 6, node='r0-n0')
    site.outside_pod('notebook', 'r0-n1', 1)
    site.node('r1-n1', unschedulable=True)
    return site


def test_the_tree_shows_what_is_free_held_outside_kueue_and_unusable(racks):
    table = rows(racks.text('topology'))
    assert ['h100', '32', '17', '6', '1', '8'] in table
    assert ['├─', 'r0', '16', '9', '6', '1', '0'] in table
    assert ['│', '├─', 'r0-n0', '8', '2', '6', '0', '0', 'nlp/train'] in table
    assert ['r1-n1', '8', 'cordoned'] in table
    assert ['r0-n1', '1', 'lab/notebook'] in table


def test_json_has_the_largest_free_amount_of_each_level(racks):
    [flavor] = racks.json('topology')['flavors']
    assert flavor['largest_free'] == {'example.com/rack': 9, HOSTNAME: 8}
    assert flavor['unusable_nodes'] == [{'node': 'r1-n1', 'reason': 'cordoned', 'amount': 8}]


def test_one_domain_can_be_chosen(racks):
    [flavor] = racks.json('topology', '--domain', 'r1')['flavors']
    assert [domain['name'] for domain in flavor['root']['domains']] == ['r1-n0', 'r1-n1']
    assert flavor['outside_pods'] == []


@pytest.mark.parametrize(('count', 'size'), [(100, 2), (4, 50), (30, 10)])
def test_a_large_tree_is_cut_and_its_rows_still_add_up(site, count, size):
    site.racks(count, size)
    site.queue('nlp', 8)
    site.running('nlp', 'train', 8, node='r0-n0')
    text = site.text('topology')
    assert len(text.splitlines()) < MOST_ROWS + 10
    assert 'Some domains are left out' in text
    free_in_racks = [int(line.split()[-4]) for line in text.splitlines() if line.startswith(('  ├─', '  └─'))]
    assert sum(free_in_racks) == count * size * 8 - 8
    assert site.text('topology', '--all').count('-n') == count * size


def test_a_cluster_without_topologies_is_told_so_and_its_pods_are_not_read(site):
    assert 'No ResourceFlavor has a Topology' in site.text('topology')
    assert site.api.count('pods') == 0


@pytest.mark.parametrize(
    ('arguments', 'said'),
    [
        (['--flavor', 'h10'], 'Did you mean h100?'),
        (['--domain', 'r9'], 'Found no domain r9'),
        (['--resource', 'gpu'], 'Choose from nvidia.com/gpu'),
    ],
)
def test_a_name_that_does_not_exist_is_an_error(racks, arguments, said):
    assert said in racks.error('topology', *arguments)


@pytest.mark.parametrize('refused', ['pods', 'nodes', 'topologies', 'resourceflavors', 'workloads'])
def test_a_missing_right_is_an_error_and_not_an_empty_cluster(racks, refused):
    racks.api.fail_with(403, lambda path, query: path.endswith(refused))
    assert 'Ask for the right to list' in racks.error('topology')
