import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldpsim.accounting.budget import (
    Budget,
    advanced_composition,
    basic_composition,
    per_use,
    split,
)
from ldpsim.errors import InputError, PrivacyError

shares = st.integers(1, 300) | st.lists(st.floats(0.01, 100), min_size=1, max_size=20)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(0.001, 50), shares)
def test_a_split_rounds_down_and_can_be_spent_in_full(total, shares):
    parts = split(total, shares)
    assert total * (1 - 1e-12) < sum(map(Fraction, parts)) <= Fraction(total)
    assert sum(parts) <= total
    budget = Budget(total)
    for part in parts:
        budget.spend(part)
    with pytest.raises(PrivacyError):
        budget.spend(total * 1e-9)


def test_basic_composition_rounds_up():
    assert Fraction(basic_composition([0.1] * 10)) >= 10 * Fraction(0.1) > 1


def test_advanced_composition_follows_its_formula():
    expected = 0.1 * math.sqrt(200 * math.log(1e5)) + 10 * math.expm1(0.1)
    assert expected <= advanced_composition(0.1, 100, 1e-5) == pytest.approx(expected)


@pytest.mark.parametrize(("uses", "advanced"), [(1, False), (10, False), (500, True)])
def test_each_use_gets_all_that_the_better_composition_allows(uses, advanced):
    each, budget = per_use(1.0, uses, 1e-6), Budget(1.0, 1e-6, slack=1e-6)
    assert (each > 1.01 / uses) == advanced
    for _ in range(uses):
        budget.spend(each)
    assert budget.spent == pytest.approx(1.0)
    with pytest.raises(PrivacyError):
        budget.spend(each)


def test_amounts_add_up_as_they_were_typed_and_no_further():
    budget = Budget(0.3)
    for _ in range(3):
        budget.spend(0.1)
    assert (budget.spent, budget.remaining) == (0.3, 0)
    with pytest.raises(PrivacyError):
        Budget(1.0).spend(math.nextafter(1, 2))


def test_a_refused_use_costs_nothing():
    budget = Budget(1.0, 1e-6)
    budget.spend(0.5, 1e-6)
    for refused in (0.6, 0), (0.1, 1e-9), (1e300, 0):
        with pytest.raises(PrivacyError):
            budget.spend(*refused)
    assert budget.spend(budget.remaining) == 0.5


def test_slack_is_not_there_to_be_spent_again():
    with pytest.raises(PrivacyError):
        Budget(1.0, 1e-6, slack=1e-6).spend(0.1, 1e-7)


@pytest.mark.parametrize(
    "call",
    [
        lambda: split(1, 0),
        lambda: split(1, []),
        lambda: split(1, [1, -1]),
        lambda: split(math.nan, 2),
        lambda: Budget(0),
        lambda: Budget(1, 1),
        lambda: Budget(1, slack=1e-6),
        lambda: Budget(1).spend(-0.1),
        lambda: Budget(1).spend(math.nan),
        lambda: advanced_composition(0.1, 10, 0),
    ],
)
def test_bad_amounts_are_refused(call):
    with pytest.raises(InputError):
        call()
