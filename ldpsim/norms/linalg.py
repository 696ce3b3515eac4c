"""Linear algebra that the solvers share."""

import numpy as np
from scipy import linalg

from ldpsim.arrays import Floats

# A row is reproduced to about this share of its norm.
_RANK_TOLERANCE = 1e-12


def squared_norms(rows: Floats) -> Floats:
    """The squared length of each row."""
    squares: Floats = np.einsum("ij,ij->i", rows, rows)
    return squares


def weighted_norm(matrix: Floats, row_weights: Floats, column_weights: Floats) -> float:
    """‖diag(p)^(−½) M diag(q)^(−½)‖₂, for M that is zero wherever a weight is."""
    p, q = (np.where(w > 0, w, np.inf) ** -0.5 for w in (row_weights, column_weights))
    scaled = matrix * p[:, None]
    scaled *= q
    gram = scaled.T @ scaled if len(p) >= len(q) else scaled @ scaled.T
    return float(np.sqrt(np.linalg.eigvalsh(gram)[-1]))


def skeleton(tall: Floats) -> tuple[Floats, Floats]:
    """X and Y with `tall` = X Yᵀ, where X is as many of its columns as its rank.

    Y is the identity at full rank. Rows are scaled first, so that small ones stay accurate.
    """
    columns = tall.shape[1]
    sizes = np.abs(tall).max(axis=1, keepdims=True)
    scaled = tall / np.where(sizes > 0, sizes, 1)
    if len(tall) > 2 * columns:
        scaled = np.linalg.qr(scaled, mode="r")  # Much faster than the pivoted QR below.
    triangle, order = linalg.qr(scaled, mode="r", pivoting=True, check_finite=False)
    pivots = np.abs(np.diag(triangle))
    rank = int(np.sum(pivots > max(_RANK_TOLERANCE, 1e-14 * pivots[0])))
    if rank == columns:
        return tall, np.eye(columns)
    mix = np.empty((columns, rank))
    mix[order[:rank]] = np.eye(rank)
    mix[order[rank:]] = linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:]).T
    return tall[:, order[:rank]], mix


def factor_under(tall: Floats, gram: Floats) -> tuple[Floats, Floats]:
    """Vectors for the rows and columns of M, as long as its rank, whose inner products are M.

    For the positive definite K = `gram`, column j gets a squared length of at most K_jj, and row
    i one of M_i K⁻¹ M_iᵀ. No factorization whose columns have the Gram matrix K does better.
    """
    basis, mix = skeleton(tall)
    root = np.linalg.cholesky(gram)
    triangle = np.linalg.qr(linalg.solve_triangular(root, mix, lower=True), mode="r")
    return basis @ triangle.T, linalg.solve_triangular(triangle, mix.T, trans="T").T
