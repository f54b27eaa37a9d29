import pytest

import sondage as sd
from benchmarks.rates import ORDERS, errors, rate

RUNS = [32, 128, 512]


@pytest.mark.parametrize("kernel", ORDERS)
def test_error_falls_at_the_rate_of_theory_with_no_floor_from_the_nugget(kernel):
    assert rate(RUNS, errors(ORDERS[kernel], sd.GP(kernel), RUNS)) == pytest.approx(ORDERS[kernel], abs=0.15)
