from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from ldpsim import norms
from ldpsim.errors import InputError, LimitError

NORMS = [
    norms.gamma2,
    norms.gamma2_dual,
    norms.margin_complexity,
    norms.weighted_factorization,
    lambda matrix, **options: norms.eta(matrix, 0.1, **options),
]


@pytest.mark.parametrize(
    "matrix",
    [
        np.tri(4).tolist(),
        np.tri(4, dtype=bool),
        np.tri(4, dtype=np.uint8),
        np.asfortranarray(np.tri(4, dtype=np.float32)),
        sparse.csr_array(np.tri(4)),
        sparse.coo_matrix(np.tri(4)),
        SimpleNamespace(matrix=np.tri(4)),
    ],
)
def test_every_form_of_a_matrix_gives_the_same_result(matrix):
    assert norms.gamma2(matrix, 0.1).upper == pytest.approx(norms.gamma2(np.tri(4), 0.1).upper)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, np.nan]], r"finite, but entry \[0, 1\] is nan"),
        ([[1], [-np.inf]], r"finite, but entry \[1, 0\] is -inf"),
        (np.ones((0, 3)), "empty"),
        ([1, 1], "2 dimensions"),
        (np.ones((2, 2, 2)), "2 dimensions"),
        (None, "2 dimensions"),
        ([[1, 1], [1]], "rectangular"),
        ([["a"]], "numbers"),
        ([[1j]], "complex"),
    ],
)
def test_bad_matrices(norm, matrix, message):
    with pytest.raises(InputError, match=message):
        norm(matrix)


def test_sign_matrices_hold_signs():
    with pytest.raises(InputError, match=r"entry \[0, 1\] is 0"):
        norms.margin_complexity(np.eye(2))
    with pytest.raises(InputError, match=r"2\*M - 1"):
        norms.eta(np.eye(2), 0.1)


@pytest.mark.parametrize("alpha", [-0.1, np.nan, np.inf, "0.1", None])
@pytest.mark.parametrize("norm", [norms.gamma2, norms.eta])
def test_bad_alpha(norm, alpha):
    with pytest.raises(InputError, match="alpha"):
        norm([[1]], alpha)


@pytest.mark.parametrize("tol", [0, 1, np.nan, "tight"])
@pytest.mark.parametrize("norm", NORMS)
def test_bad_tolerance(norm, tol):
    with pytest.raises(InputError, match="tol"):
        norm([[1]], tol=tol)


def test_unknown_solver():
    with pytest.raises(InputError, match="Did you mean 'first-order'"):
        norms.gamma2([[1]], solver="first_order")


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, np.nan]])
def test_bad_row_weights(weights):
    with pytest.raises(InputError, match="row_weights"):
        norms.weighted_factorization(np.eye(2), weights)


@pytest.mark.parametrize(
    "matrix", [sparse.eye_array(5000), np.broadcast_to(1, (2**30, 64)), sparse.eye_array(10**6)]
)
def test_large_matrices_are_refused_before_they_are_copied(matrix):
    with pytest.raises(LimitError, match="fewer rows or columns"):
        norms.gamma2(matrix)


def test_the_sdp_has_its_own_limit():
    with pytest.raises(LimitError, match="first-order"):
        norms.gamma2(np.eye(301), solver="sdp")
    with pytest.raises(LimitError, match="250 × 500"):
        norms.eta(np.ones((250, 250)), 0.1, solver="sdp")
