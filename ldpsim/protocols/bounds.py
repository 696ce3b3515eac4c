"""What no ε-LDP channel with an unbiased, averaging decoder can beat."""

import math

import numpy as np

from ldpsim.arrays import Floats


def spectral_bound(
    singular_values: Floats, epsilon: float, multiplicities: Floats | None = None
) -> float:
    """A lower bound on the risk, from the spectrum of diag(√p)(W − Wπ1ᵀ)diag(√π)."""
    s = np.asarray(singular_values, dtype=float)
    counts = np.ones(len(s)) if multiplicities is None else np.asarray(multiplicities, dtype=float)
    order = np.argsort(-s)[: np.count_nonzero(s > 0)]
    s, counts = s[order], counts[order]
    return float(counts @ (s**2 * _inflation(s, counts, epsilon)))


def _inflation(s: Floats, counts: Floats, epsilon: float) -> Floats:
    budget, cap = math.sinh(epsilon / 2) ** 2, math.tanh(epsilon / 2) ** 2
    least = np.full(len(s), 1 / budget)
    if cap * counts.sum() <= budget:
        return least
    slopes = (budget - cap * (np.cumsum(counts) - counts)) / np.cumsum((counts * s)[::-1])[::-1]
    return np.maximum(least, 1 / (slopes.max() * s) - 1)


def lower_bound(matrix: Floats, epsilon: float, objective: str = "max") -> float:
    """A lower bound on the risk of every unbiased protocol for these queries."""
    matrix = np.asarray(matrix, dtype=float)
    n, k = matrix.shape
    p, prior = np.full(n, 1 / n if objective == "max" else 1.0), np.full(k, 1 / k)
    best = 0.0
    for _ in range(6):
        weighted = np.sqrt(p)[:, None] * (matrix - (matrix @ prior)[:, None]) * np.sqrt(prior)
        squares, vectors = np.linalg.eigh(weighted.T @ weighted)
        keep = np.flatnonzero(squares > 1e-12 * squares[-1])[::-1]
        if not keep.size:
            break
        squares, vectors = squares[keep], vectors[:, keep]
        inflation = _inflation(np.sqrt(squares), np.ones(len(keep)), epsilon)
        bound = float(squares @ inflation)
        best = max(best, bound)
        prior = vectors**2 @ (squares * inflation) / bound * (1 - 1e-6) + 1e-6 / k
        if objective == "max":
            p = (weighted @ vectors) ** 2 @ inflation / bound
    return best
