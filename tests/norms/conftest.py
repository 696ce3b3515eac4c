"""Checks that recompute a result's bounds from its arrays, with none of the package's code."""

import numpy as np
import pytest


def _spectral_norm(matrix, result):
    p, q = result.row_weights, result.column_weights
    assert min(p.min(), q.min()) >= 0
    assert [p.sum(), q.sum()] == pytest.approx([1, 1])
    assert not matrix[p == 0].any()
    return np.linalg.norm(matrix[p > 0] / np.sqrt(np.outer(p[p > 0], q)), 2)


def _check_box(result, low, high, *, shift=False, row_weights=None):
    sides = np.abs([low, high])
    size = sides[np.isfinite(sides)].max()
    point = result.left @ result.right - result.shift[:, None]
    assert (point >= low - 1e-10 * size).all()
    assert (point <= high + 1e-10 * size).all()
    assert shift or not result.shift.any()
    assert result.left.shape[1] <= min(low.shape)

    squares = np.sum(result.left**2, axis=1)
    row = np.sqrt(squares.max() if row_weights is None else row_weights @ squares)
    assert result.upper == pytest.approx(
        row * np.linalg.norm(result.right, axis=0).max(), abs=0, rel=1e-9
    )

    U = result.witness
    if shift:
        assert np.abs(U.sum(axis=1)).max() <= 1e-12 * np.abs(U).sum()
    product = np.sum(U[U > 0] * low[U > 0]) + np.sum(U[U < 0] * high[U < 0])
    lower = product / _spectral_norm(U, result) if U.any() else 0
    assert result.lower == pytest.approx(lower, abs=0, rel=1e-7)


def _check_dual(result, matrix):
    assert np.linalg.norm(result.left, axis=1).max() <= 1 + 1e-12
    assert np.linalg.norm(result.right, axis=0).max() <= 1 + 1e-12
    assert result.witness == pytest.approx(result.left @ result.right)
    assert result.lower == pytest.approx(np.sum(matrix * result.witness), abs=0, rel=1e-9)
    assert result.upper == pytest.approx(_spectral_norm(matrix, result), abs=0, rel=1e-9)


@pytest.fixture
def check_box():
    return _check_box


@pytest.fixture
def check_dual():
    return _check_dual
