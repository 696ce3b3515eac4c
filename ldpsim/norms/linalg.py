"""Linear algebra that the solvers share."""

import numpy as np
from scipy import linalg

from ldpsim.arrays import Floats, Ints

# A row is reproduced to this share of its largest entry.
_RANK_TOLERANCE = 1e-11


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
    n = tall.shape[1]
    sizes = np.abs(tall).max(axis=1, keepdims=True)
    scaled = tall / np.where(sizes > 0, sizes, 1)
    # Cholesky is quick, but blind below the square root of the rounding error: check its answer.
    gram = scaled.T @ scaled
    triangle, order, rank, _ = linalg.lapack.dpstrf(gram, tol=1e-11 * gram.diagonal().max())
    if rank == n:
        return tall, np.eye(n)
    kept, mix = _interpolation(triangle, order - 1, rank)
    if np.abs(scaled[:, kept] @ mix.T - scaled).max() > _RANK_TOLERANCE:
        triangle, order = linalg.qr(np.linalg.qr(scaled, mode="r"), mode="r", pivoting=True)
        rank = int(np.sum(np.abs(np.diag(triangle)) > _RANK_TOLERANCE))
        kept, mix = _interpolation(triangle, order, rank)
    return (tall, np.eye(n)) if rank == n else (tall[:, kept], mix)


def _interpolation(triangle: Floats, order: Ints, rank: int) -> tuple[Ints, Floats]:
    """The leading columns of a pivoted factorization, and every column as a mix of them."""
    mix = np.empty((len(order), rank))
    mix[order[:rank]] = np.eye(rank)
    mix[order[rank:]] = linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:]).T
    return order[:rank], mix


def factor_under(tall: Floats, gram: Floats) -> tuple[Floats, Floats]:
    """Vectors for the rows and columns of M, as long as its rank, whose inner products are M.

    For the positive definite K = `gram`, column j gets a squared length of at most K_jj, and row
    i one of M_i K⁻¹ M_iᵀ. No factorization whose columns have the Gram matrix K does better.
    """
    basis, mix = skeleton(tall)
    root = np.linalg.cholesky(gram)
    if mix.shape == root.shape:
        return linalg.solve_triangular(root, tall.T, lower=True, check_finite=False).T, root
    triangle = np.linalg.qr(linalg.solve_triangular(root, mix, lower=True), mode="r")
    return basis @ triangle.T, linalg.solve_triangular(triangle, mix.T, trans="T").T
