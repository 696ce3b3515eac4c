"""Each statistical check here has a false-alarm rate of 1e-6, and must reject a wrong scale."""

import numpy as np
import pytest
from scipy import stats

from ldpsim.audit.bound import empirical_epsilon
from ldpsim.central import exact
from ldpsim.central.linear import laplace_multiplier
from ldpsim.central.noise import (
    exponential_mechanism,
    gaussian,
    gaussian_multiplier,
    laplace,
    noisy_max,
)
from ldpsim.errors import InputError, LimitError
from tests.auditing import audited_epsilon


def fits(draws, values, weights):
    seen = np.array([np.count_nonzero(draws == value) for value in values])
    return stats.chisquare(seen, seen.sum() * weights / weights.sum()).pvalue > 1e-6


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize(
    ("sampler", "low", "weight"),
    [
        (exact.geometric, 0, lambda x: np.exp(-x)),
        (exact.discrete_laplace, -3, lambda x: np.exp(-abs(x))),
        (exact.discrete_gaussian, -3, lambda x: np.exp(-(x**2) / 2)),
    ],
)
def test_samplers_draw_their_integers_at_the_right_rates(sampler, low, weight, width):
    draws = sampler(np.random.default_rng(0), width, 200_000)
    values = np.arange(low * width, 3 * width + 1)
    assert fits(draws, values, weight(values / width))
    assert not fits(draws, values, weight(values / width * 1.04))


@pytest.mark.parametrize(
    ("noise", "shape"),
    [
        (laplace(3, 0.001, entries=2), stats.laplace),
        (laplace(1e-9, 50, entries=10**6), stats.laplace),
        (gaussian(2, 0.001, 1e-12, entries=10**6), stats.norm),
        (gaussian(2, 50, 1e-6, entries=1), stats.norm),
    ],
)
def test_noise_has_its_scale_at_any_epsilon(noise, shape):
    draws = noise.add(np.zeros((200, 500)), rng=1).ravel() / noise.scale
    assert (
        stats.kstest(draws, shape.cdf).pvalue > 1e-6 > stats.kstest(draws * 0.93, shape.cdf).pvalue
    )
    assert noise.variance == pytest.approx(shape.var() * noise.scale**2)


@pytest.mark.parametrize(
    ("epsilon", "delta", "z"), [(1, 1e-5, 3.7306316), (1, 1e-6, 4.2246789), (0.1, 1e-6, 36.3046904)]
)
def test_analytic_calibration(epsilon, delta, z):
    assert gaussian_multiplier(epsilon, delta) == pytest.approx(z, abs=1e-7)


def test_the_gaussian_pays_for_the_error_of_its_sampler():
    entries = 10**7
    least = gaussian_multiplier(0.001 - 2 * entries * exact.GAUSSIAN_ERROR, 1e-6)
    assert gaussian(1, 0.001, 1e-6, entries=entries).scale >= least
    with pytest.raises(LimitError):
        gaussian(1, 1e-6, 1e-6, entries=entries)


def test_releases_lie_on_a_grid_that_the_data_cannot_move():
    noise = laplace(1, 1, entries=1)
    for value in 0.0, 0.1, np.pi, 1e-30:
        steps = noise.add(np.full(100, value), rng=0) / noise.step
        assert (steps == np.rint(steps)).all()


@pytest.mark.parametrize("entries", [1, 7, 10**5])
def test_the_rounding_is_paid_for_and_costs_little(entries):
    pure, approximate = laplace(0.3, 0.7, entries=entries), gaussian(0.3, 1, 1e-6, entries=entries)
    assert (0.3 + entries * pure.step) / 0.7 < pure.scale < 0.3 / 0.7 * (1 + 1e-6)
    least = (0.3 + entries**0.5 * approximate.step) * gaussian_multiplier(1, 1e-6)
    assert least < approximate.scale < least * (1 + 1e-6)


def test_noise_is_fresh_by_default_and_leaves_its_input_alone():
    noise, zeros = laplace(1, 1, entries=1), np.zeros(4)
    assert (noise.add(zeros) != noise.add(zeros)).any()
    assert (noise.add(zeros, rng=5) == noise.add(zeros, rng=5)).all()
    assert not zeros.any()
    assert noise.add(3.0).shape == ()


def test_the_exponential_mechanism_has_its_probabilities():
    scores = np.array([0.0, 1.0, 2.5, 2.5, -3.0])
    chosen = exponential_mechanism(np.tile(scores, (40_000, 1)), 0.5, 0.6, rng=0)
    assert fits(chosen, range(5), np.exp(0.6 * scores))
    assert not fits(chosen, range(5), np.exp(0.68 * scores))


@pytest.mark.parametrize("select", [noisy_max, exponential_mechanism])
def test_an_audit_passes_selection_and_catches_half_the_noise(select):
    def audit(epsilon):
        def mechanism(scores, runs, rng):
            return select(np.tile(scores, (runs, 1)), 1, epsilon, rng)

        return audited_epsilon(mechanism, [1, 2, 2, 2], [0, 3, 3, 3], runs=30_000)

    assert audit(1) <= 1 < audit(2)


def test_an_audit_finds_nothing_between_equal_distributions_and_allows_for_delta():
    rng = np.random.default_rng(0)
    assert empirical_epsilon(*rng.normal(size=(2, 20_000)), 1 - 1e-6) == 0
    leaky = rng.random(20_000) < 0.05, np.zeros(20_000)
    assert empirical_epsilon(*leaky, 1 - 1e-6) > 3
    assert empirical_epsilon(*leaky, 1 - 1e-6, delta=0.05) == 0


@pytest.mark.parametrize("failure", [0.5, 0.2, 0.11, 0.1, 0.095, 0.09, 0.085, 0.05, 1e-3])
def test_one_multiplier_covers_every_weighted_sum_of_laplace_noises(failure):
    reach, t = laplace_multiplier(failure), np.arange(0.01, 400, 0.02)
    for terms in 1, 2, 3, 5, 10, 100:
        for first in 0.0, 0.3, 0.6, 0.9:
            # The variance is split among one noise and `terms` equal ones.
            spectrum = (1 + (1 - first) / terms * t**2 / 2) ** -terms / (1 + first * t**2 / 2)
            inside = 2 / np.pi * 0.02 * (np.sin(reach * t) / t * spectrum).sum()
            assert 1 - inside <= failure * (1 + 1e-4)


def test_bad_parameters_are_refused():
    for call in (
        lambda: laplace(0, 1, entries=1),
        lambda: laplace(1, -1, entries=1),
        lambda: gaussian(1, 1, 0, entries=1),
        lambda: laplace(1, 1, entries=1).add([np.nan]),
        lambda: noisy_max([], 1, 1),
        lambda: empirical_epsilon([1], [1, 2], 0.9),
    ):
        with pytest.raises(InputError):
            call()
    with pytest.raises(LimitError):
        laplace(1, 1e-12, entries=10**6)
