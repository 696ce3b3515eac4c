"""Known values: closed forms, and figures from an independent SDP that are good to 1e-5."""

import numpy as np
import pytest
from scipy.linalg import hadamard

from ldpsim import norms


def conjunctions(bits):
    points = np.arange(2**bits)
    return np.where(points[:, None] & points == points[:, None], 1.0, -1.0)


# γ₂, γ₂ at 0.1 and 0.3, η at 0.1 and 0.3, margin complexity.
TABLE = {
    "thresholds(8)": (2 * np.tri(8) - 1, [2.28702, 2.05831, 1.60091, 1.02916, 0.80046, 2.28702]),
    "thresholds(16)": (2 * np.tri(16) - 1, [2.72778, 2.455, 1.90944, 1.2275, 0.95472, 2.72778]),
    "conjunctions(3)": (conjunctions(3), [2.38051, 2.13072, 1.6556, 1.06431, 0.8278, 2.36514]),
    "conjunctions(4)": (conjunctions(4), [2.9585, 2.62569, 2.0344, 1.30783, 1.0172, 2.90629]),
    "points(8)": (2 * np.eye(8) - 1, [2.5, 2.25, 1.75, 1.125, 0.875, 2.5]),
    "hadamard(8)": (hadamard(8), [2.82843, 2.54558, 1.9799, 1.27279, 0.98995, 2.82843]),
}
SMALL = [name for name, (matrix, _) in TABLE.items() if len(matrix) == 8]


def assert_brackets(result, value, slack=2e-5):
    assert result.converged
    assert result.lower - slack <= value <= result.upper + slack


@pytest.mark.parametrize(
    ("name", "solver"),
    [(name, "first-order") for name in TABLE] + [(name, "sdp") for name in SMALL],
)
def test_sign_matrices(name, solver, check_box):
    C, values = TABLE[name]
    for alpha, value in zip([0, 0.1, 0.3], values[:3], strict=True):
        result = norms.gamma2(C, alpha, solver)
        assert_brackets(result, value)
        check_box(result, C - alpha, C + alpha)
    agrees = np.hstack([C == 1, C == -1])
    for alpha, value in zip([0.1, 0.3], values[3:5], strict=True):
        result = norms.eta(C, alpha, solver)
        assert_brackets(result, value)
        check_box(result, np.where(agrees, -alpha, 1), np.where(agrees, alpha, np.inf), shift=True)
    result = norms.margin_complexity(C, solver)
    assert_brackets(result, values[5])
    check_box(result, np.where(C > 0, 1, -np.inf), np.where(C > 0, np.inf, -1))
    assert result.solver == solver


@pytest.mark.parametrize(
    ("size", "value"), [(8, 1.51048), (16, 1.70448), (32, 1.90545), (128, 2.32080)]
)
def test_prefix(size, value):
    assert_brackets(norms.gamma2(np.tri(size), tol=1e-6), value)


def test_a_free_shift_helps_prefix():
    assert_brackets(norms.gamma2(np.tri(128), shift=True), 1.835, slack=1e-3)


@pytest.mark.parametrize("size", [1, 2, 37, 200])
def test_thresholds_closed_form(size):
    value = np.mean(1 / np.sin((2 * np.arange(size) + 1) * np.pi / (2 * size)))
    assert_brackets(norms.gamma2(2 * np.tri(size) - 1), value, slack=1e-9)


@pytest.mark.parametrize(("size", "value"), [(64, 2.09986), (256, 2.52441)])
def test_total_error_of_prefix(size, value):
    assert_brackets(norms.weighted_factorization(np.tri(size)), value)


def test_total_error_of_a_histogram_follows_its_weights():
    # One query with all the weight needs only itself answered well.
    assert_brackets(norms.weighted_factorization(np.diag([1, 3]), [1, 0]), 1)
    assert_brackets(norms.weighted_factorization(np.diag([1, 3]), [3, 1]), 3**0.5)


@pytest.mark.parametrize("solver", ["first-order", "sdp"])
def test_dual_norm(solver):
    assert_brackets(norms.gamma2_dual(hadamard(8), solver), 8**1.5)
    assert_brackets(norms.gamma2_dual([[1, 2], [0, 4]], solver), 7)


def test_eta_is_zero_where_a_constant_will_do():
    result = norms.eta([[1, -1], [1, 1]], alpha=1)
    assert (result.upper, result.converged) == (0, True)
    assert result.matrix == pytest.approx(np.ones((2, 4)))
