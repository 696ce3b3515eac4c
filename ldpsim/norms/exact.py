"""The first-order solver for a box that is one matrix W.

γ₂(W) is the largest trace norm t of B = diag(√p) W diag(√q) over probability vectors p and q.
From B = USVᵀ, the factors diag(p)^(−½) U S^½ and S^½ Vᵀ diag(q)^(−½) have squared norms whose
means under p and q are t. Weight moves toward the longer vectors until none is above the mean.
"""

import numpy as np
from scipy import linalg

from ldpsim.arrays import Floats
from ldpsim.norms.box import Box, Factors, Witness
from ldpsim.norms.linalg import skeleton, squared_norms

_MAX_STEPS = 1000


def solve(box: Box, tol: float) -> tuple[Factors, Witness]:
    """Factors and a witness for a box that is a point."""
    matrix = box.low
    m, n = matrix.shape
    origin = matrix[:, 0] if box.free_shift else np.zeros(m)
    matrix = matrix - origin[:, None]
    X, Y = skeleton(matrix) if m >= n else skeleton(matrix.T)[::-1]
    fixed = box.row_weights is not None
    p = np.full(m, 1 / m) if box.row_weights is None else box.row_weights
    q = np.full(n, 1 / n)
    exponent, before = 1.5, 0.0
    for _ in range(_MAX_STEPS):
        mean = q @ Y if box.free_shift else np.zeros(Y.shape[1])
        rows, columns, s = _balance(X, p, Y - mean, q)
        a, b = squared_norms(rows), squared_norms(columns)
        t = p @ a
        found = p, q
        if np.sqrt((t if fixed else a.max()) * b.max()) <= t * (1 + 0.95 * tol):
            break
        if t < before * (1 - 0.1 * tol):
            exponent = max(exponent / 2, 0.3)
        before = t
        if not fixed:
            p = _move(p, (a / t) ** exponent, tol)
        q = _move(q, (b / t) ** exponent, tol)
    p, q = found
    witness = Witness((p[:, None] * rows / s) @ (columns.T * q), p, q)
    return Factors(rows, columns, -origin - X @ mean), box.admissible(witness)


def _move(weights: Floats, ratios: Floats, tol: float) -> Floats:
    weights = np.maximum(weights * ratios, 0.01 * tol / len(weights))
    return weights / float(weights.sum())


def _balance(X: Floats, p: Floats, Y: Floats, q: Floats) -> tuple[Floats, Floats, Floats]:
    root = np.linalg.cholesky(Y.T @ (Y * q[:, None]))
    X = X @ root
    weighted = X * np.sqrt(p)[:, None]
    squares, V = np.linalg.eigh(weighted.T @ weighted)
    s = np.sqrt(np.abs(squares) + 1e-15 * squares[-1])
    columns = Y @ linalg.solve_triangular(root, V * np.sqrt(s), lower=True, trans="T")
    return X @ (V / np.sqrt(s)), columns, s
