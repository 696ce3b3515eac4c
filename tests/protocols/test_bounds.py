"""The lower bound against real channels: never above one, and equal to the optimal ones."""

import itertools
import math

import numpy as np
import pytest

from ldpsim.errors import InputError
from ldpsim.protocols.bounds import lower_bound, spectral_bound
from ldpsim.protocols.staircase import design_staircase

OBJECTIVES = ["max", "total"]
EPSILONS = [0.001, 0.1, 1, 2.5, 5, 10, 20, 35, 50]


def subset_selection(k, epsilon):
    """The total variance on a histogram, for the best size of subset, free of cancellation."""
    lift = math.expm1(epsilon)
    return min(
        (k - 1) * (w * (w - 1) * lift**2 + 2 * w * (k - 1) * lift + k * (k - 1))
        / (w * (k - w) * lift**2)
        for w in range(1, k)
    )  # fmt: skip


def randomised_response(matrix, epsilon):
    """The (queries, values) variances when a client names one value, free of cancellation."""
    k, lift = matrix.shape[1], math.expm1(epsilon)
    centred = matrix - matrix.mean(axis=1, keepdims=True)
    spread = np.square(centred).sum(axis=1, keepdims=True)
    return (k * centred**2 + (1 + k / lift) * spread) / lift


def random_matrix(rng, k):
    matrix = rng.standard_normal((rng.choice([1, 2, k, 4 * k]), k))
    return [
        matrix,
        1.0 * (matrix > 0.3),
        np.sort(matrix),
        matrix * 10 ** rng.uniform(-6, 0, (len(matrix), 1)),
        matrix[:, rng.integers(k, size=k)],
    ][rng.integers(5)]


@pytest.mark.parametrize("epsilon", EPSILONS)
@pytest.mark.parametrize("k", [2, 3, 16, 64])
def test_histograms_meet_subset_selection(k, epsilon):
    best = subset_selection(k, epsilon)
    for bound in lower_bound(np.eye(k), epsilon, "total"), k * lower_bound(np.eye(k), epsilon):
        assert 0 < bound <= best * (1 + 1e-9)
        assert epsilon > 20 or bound == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("epsilon", EPSILONS)
def test_never_above_randomised_response(epsilon):
    rng = np.random.default_rng(0)
    for k in [2, 3, 4, 9] * 10:
        matrix = random_matrix(rng, k)
        table = randomised_response(matrix, epsilon) * (1 + 1e-9)
        assert lower_bound(matrix, epsilon, "max") <= table.max()
        assert lower_bound(matrix, epsilon, "total") <= table.sum(axis=0).max()


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("epsilon", [0.001, 0.5, 2, 4, 8])
def test_never_above_a_designed_channel(epsilon, objective):
    rng = np.random.default_rng(1)
    for k in (3, 5, 7, 10):
        matrix = random_matrix(rng, k)
        # A design for a public prior does not consult the bound, so it cannot stop short at it.
        risk = design_staircase(matrix, epsilon, objective, prior=np.ones(k)).risk
        risk = min(risk, design_staircase(matrix, epsilon, objective).risk)
        assert lower_bound(matrix, epsilon, objective) <= risk * (1 + 1e-9)


@pytest.mark.parametrize("epsilon", [0.001, 1, 8])
def test_a_bit_meets_randomised_response(epsilon):
    matrix = np.array([[-1.0, 1, 1, -1, 1, 1]])
    assert lower_bound(matrix, epsilon) == pytest.approx(math.sinh(epsilon / 2) ** -2, rel=1e-4)


def test_geometry_tightens_the_bound_at_large_epsilon():
    centred = np.tri(128) - np.tri(128).mean(axis=1, keepdims=True)
    spectrum = np.linalg.svd(centred / math.sqrt(128), compute_uv=False)
    assert spectral_bound(spectrum, 1.0) == pytest.approx(1511, abs=1)
    assert spectral_bound(spectrum, 4.0) == pytest.approx(16.0, abs=0.1)
    assert lower_bound(np.tri(128), 1.0, "total") > 1540
    assert lower_bound(np.tri(128), 4.0, "total") > 31


@pytest.mark.parametrize("epsilon", [0.3, 3.0])
def test_the_spectral_bound_is_the_least_over_the_shares(epsilon):
    s, cap = np.array([3.0, 1.0, 0.2]), math.tanh(epsilon / 2) ** 2
    shares = np.array(list(itertools.product(np.linspace(0.01, 1, 60) * cap, repeat=3)))
    shares = shares[shares.sum(axis=1) <= math.sinh(epsilon / 2) ** 2]
    least = ((1 / shares - 1) @ s**2).min()
    assert 0.97 * least < spectral_bound(s, epsilon) <= least * (1 + 1e-12)


def test_multiplicities_count_as_repeats():
    repeated = spectral_bound([0.1, 2, 2, 2, 0.5, 0.5], 2.0)
    assert spectral_bound([0.5, 0, 2, 0.1, 9], 2.0, [2, 7, 3, 1, 0]) == pytest.approx(repeated)


@pytest.mark.parametrize("matrix", [np.zeros((2, 3)), np.full((2, 3), 0.1), np.ones((4, 1))])
def test_known_answers_have_no_risk(matrix):
    assert lower_bound(matrix, 1.0) == spectral_bound([], 1.0) == 0


@pytest.mark.parametrize(
    "arguments", [([[np.inf, 0]], 1, "max"), (np.eye(2), -1, "max"), (np.eye(2), 1, "sum")]
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(InputError):
        lower_bound(*arguments)
