"""The first-order solver for a box with room in it."""

import numpy as np

from ldpsim.norms.box import Box, Factors, Witness
from ldpsim.norms.linalg import factor_under, squared_norms


def solve(box: Box, tol: float) -> tuple[Factors, Witness]:
    """Factors and a witness, by ADMM on the weighted trace norm."""
    m, n = box.low.shape
    p, q = np.full(m, 1 / m), np.full(n, 1 / n)
    Z = np.clip(0.0, box.low, box.high)
    dual = np.zeros((m, n))
    tau = 0.15 / np.sqrt(min(m, n)) * np.sqrt(np.mean(Z**2))
    lower, upper = -1.0, np.inf
    for step in range(1500):
        scale = np.outer(np.sqrt(p), np.sqrt(q))
        target = Z + dual / scale
        mean = target @ q if box.free_shift else np.zeros(m)
        U, s, Vt = np.linalg.svd((target - mean[:, None]) * scale, full_matrices=False)
        root = np.sqrt(np.maximum(s - tau, 1e-9 * s[0]))
        rows, columns = U * root / np.sqrt(p)[:, None], Vt.T * root / np.sqrt(q)[:, None]
        X = rows @ columns.T + mean[:, None]
        relaxed = 1.6 * X - 0.6 * Z - dual / scale
        Z = np.clip(relaxed, box.low, box.high)
        dual = (Z - relaxed) * scale
        if step % 5 == 4:
            witness = box.admissible(Witness(dual * scale, p, q))
            if (value := box.lower_bound(witness)) > lower:
                lower, best_witness = value, witness
            tall, short = (Z - mean[:, None], columns) if m >= n else (Z.T - mean, rows)
            lengths = squared_norms(short)
            gram = short @ short.T + np.diag(lengths.max() * (1 + tol / 2) - lengths)
            pair = factor_under(tall, gram)
            factors = Factors(*(pair if m >= n else pair[::-1]), -mean)
            if (value := float(np.prod(box.lengths(factors)))) < upper:
                upper, best_factors = value, factors
            if upper <= lower * (1 + tol):
                break
        a, b = squared_norms(rows), squared_norms(columns)
        p = np.maximum(p * (a / (p @ a)) ** 0.15, 0.03 * tol / m)
        q = np.maximum(q * (b / (q @ b)) ** 0.15, 0.03 * tol / n)
        p, q = p / p.sum(), q / q.sum()
    return best_factors, best_witness
