import pytest
from datadog_checks.kueue.analysis.reported import reported_amounts
from datadog_checks.kueue.cli.render.layout import list_amounts, main_amount, time_range, walk_tree


@pytest.mark.parametrize(
    ('low', 'high', 'shown'), [(0, 0, '0-1s'), (20, 95, '20-95s'), (290, 610, '4-11m'), (9000, 30000, '2-9h')]
)
def test_a_range_is_rounded_outwards(low, high, shown):
    assert time_range(low, high) == shown


def test_amounts_are_listed_in_whole_units_with_their_flavors():
    amounts = reported_amounts([('cpu', None, 2500), ('nvidia.com/gpu', 'h100', 8000)])
    assert list_amounts(amounts) == '2.5 cpu, 8 nvidia.com/gpu (h100)'


@pytest.mark.parametrize(
    ('resources', 'shown'),
    [
        (['cpu', 'google.com/tpu', 'nvidia.com/gpu', 'nvidia.com/gpu'], '8 gpu'),
        (['cpu', 'google.com/tpu'], '4 tpu'),
        (['memory', 'cpu'], '4 cpu'),
        ([], '-'),
    ],
)
def test_a_table_shows_gpus_before_other_devices_and_those_before_cpu(resources, shown):
    assert main_amount(reported_amounts((resource, None, 4000) for resource in resources)) == shown


def test_a_tree_is_drawn_from_the_top_down():
    children = {'org': ['lab', 'prod'], 'lab': ['a', 'b'], 'prod': ['c']}
    lines = [branch + name for branch, name in walk_tree('org', lambda name: children.get(name, []))]
    assert lines == ['org', '├─ lab', '│  ├─ a', '│  └─ b', '└─ prod', '   └─ c']
