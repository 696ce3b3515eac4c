"""Rates against their closed forms."""

import math

import pytest
from scipy import stats

from ldpsim import InputError, NotApplicableError
from ldpsim.inference import (
    bernoulli,
    exponential,
    exponential_family,
    gaussian,
    h_information,
    l1_information,
    local_rate,
    modulus,
    poisson,
)


@pytest.mark.parametrize("p", [0.02, 0.5])
def test_only_low_privacy_adapts_to_an_easy_bernoulli(p):
    plain = math.sqrt(p * (1 - p) / 1e6)
    assert local_rate(bernoulli(), p, 1e6, trust="none") == pytest.approx(plain, rel=0.01)
    assert local_rate(bernoulli(), p, 1e6, 1) == pytest.approx(plain, rel=0.01)
    assert local_rate(bernoulli(), p, 1e4, 0.001) == pytest.approx(1 / (1e4 * 0.001), rel=0.01)
    assert local_rate(bernoulli(), p, 1e6, 0.1, "local") == pytest.approx(1 / 100, rel=0.01)


@pytest.mark.parametrize(
    ("family", "theta", "deviation"),
    [
        (gaussian(3), -1e6, 3),
        (poisson(), 9, 3),
        (exponential(), 1e-9, 1e-9),
        (exponential_family(lambda s: stats.gamma(4, scale=s), (1, 9)), 6, 3),
    ],
)
def test_the_plain_rate_is_the_cramer_rao_bound(family, theta, deviation):
    assert local_rate(family, theta, 1e6, trust="none") == pytest.approx(deviation / 1e3, rel=0.01)


def test_information_of_a_gaussian():
    assert h_information(gaussian(1), 0, 0.5) == pytest.approx((-8 * math.log(0.75)) ** 0.5, 2e-3)
    assert l1_information(gaussian(1), 0, 0.5) == pytest.approx(2 * stats.norm.ppf(0.75), 2e-3)


def test_the_range_caps_a_rate():
    assert local_rate(gaussian(1), 1, 10, 0.001, within=(-2, 2)) == 3
    assert l1_information(bernoulli(), 0, 0.25) == pytest.approx(0.25, 2e-3)
    assert local_rate(poisson(), 0, 1000, trust="none") == pytest.approx(1 / 4000, 2e-3)


@pytest.mark.parametrize(("family", "theta"), [(bernoulli(), 0.1), (gaussian(1), 0)])
@pytest.mark.parametrize(
    ("epsilon", "trust"), [(None, "none"), (0.002, "central"), (1, "central"), (0.5, "local")]
)
def test_real_tests_agree_with_the_distances_up_to_a_constant(family, theta, epsilon, trust):
    setting = family, theta, 10_000, epsilon, trust
    assert 1.2 < modulus(*setting) / local_rate(*setting) < 1.9


def test_refusals():
    with pytest.raises(NotApplicableError, match="scale"):
        local_rate(gaussian(), 0, 100, 1)
    with pytest.raises(InputError, match="theta must lie"):
        local_rate(bernoulli(), 2, 100, 1)
