import pytest
from datadog_checks.kueue.model.amounts import LARGEST_AMOUNT
from datadog_checks.kueue.sources.quantity import milli


@pytest.mark.parametrize(
    ('quantity', 'expected'),
    [
        ('500m', 500),
        ('1.5', 1500),
        ('.5', 500),
        ('2.', 2000),
        (2, 2000),
        (0.1, 100),
        ('1n', 1),
        ('2k', 2_000_000),
        ('1.5Ki', 1_536_000),
        ('12e3', 12_000_000),
        ('1E-3', 1),
        ('-1', -1000),
        ('1E', LARGEST_AMOUNT),
        ('1e400', LARGEST_AMOUNT),
    ],
)
def test_a_quantity_becomes_thousandths(quantity, expected):
    assert milli(quantity) == expected


@pytest.mark.parametrize(
    'text', ['', 'NaN', '1K', '1_0', '2GB', '1 Gi', '1e3Ki', '1e99999', '\N{FULLWIDTH DIGIT ONE}', True]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match='not a Kubernetes quantity'):
        milli(text)
