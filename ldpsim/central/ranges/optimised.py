"""A strategy optimised for pure ε, in the p-Identity family of HDMM (McKenna and others).

It measures each bin and a few rows Θ ≥ 0, with every column scaled to an L1 norm of 1. With
s = 1 + Σ Θ by column, the counts' covariance is S(I − BᵀK⁻¹B)S, where B = Θ and K = I + BBᵀ. A
public total is one more row s of B, which has no 1 on K's diagonal, since it has no noise.
"""

import math

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.cache import cached
from ldpsim.central.mechanism import risk
from ldpsim.central.ranges.gram import Gram
from ldpsim.central.strategy import Matrix, squares_times
from ldpsim.central.target import Target
from ldpsim.workloads import Queries

MAX_OPTIMISED_BINS = 2048
_REWEIGHTINGS = 8


def optimised_strategy(target: Target, *, quick: bool = False) -> Matrix:
    """The strategy that the search ends on. A `quick` one is short, and is not kept on disk."""
    (extra,) = _search(target, 40) if quick else cached(_search, target, 400)
    return _strategy(extra)


def descend(gram: Gram, start: Floats, steps: int, *, known_total: bool) -> tuple[Floats, float]:
    """Rows Θ that lower tr(gram · covariance) from `start`, and the value that they reach."""
    from scipy.optimize import Bounds, minimize

    scale = float(gram.diagonal.sum()) or 1.0

    def loss(flat: Floats) -> tuple[float, Floats]:
        extra = flat.reshape(start.shape)
        s, B, H = _covariance(extra, known_total=known_total)
        HC = gram.times(H * s) * s
        diagonal = gram.diagonal * s * s - np.vecdot(HC.T, B.T)
        by_row = 2 * ((HC @ B.T) @ H - HC)
        by_scale = 2 * diagonal / s + (by_row[-1] if known_total else 0)
        return diagonal.sum() / scale, (by_row[: len(start)] + by_scale).ravel() / scale

    options = {"maxiter": steps, "maxcor": 5, "gtol": 0, "ftol": 1e-9}
    found = minimize(loss, start.ravel(), jac=True, bounds=Bounds(0, 100), options=options)
    return found.x.reshape(start.shape), float(found.fun * scale)


def starting_rows(size: int) -> list[Floats]:
    """Overlapping blocks of about √D bins, which suit ranges, and random rows for the rest."""
    blocks = round(size**0.5)
    away = abs((np.arange(size) + 0.5) * blocks / size - np.arange(blocks)[:, None] - 0.5)
    random = np.random.default_rng(0).random((max(size // 16, 1), size))
    return [0.8 * np.clip(1.5 - 2 * away, 0, 1), random]


def _search(target: Target, steps: int) -> tuple[Floats]:
    attention = np.ones(len(target.weights))
    gram, starts = Gram.of(target, attention), starting_rows(target.size)
    extra = _best_descent(gram, [*starts, _own_rows(target, attention)], steps // 4)
    extra = _best_descent(gram, [extra], steps)
    if target.objective == "total":
        return (extra,)
    best, least = extra, np.inf
    for remaining in range(min(_REWEIGHTINGS, steps // 20), -1, -1):
        variances = _variances(extra, target.queries)
        if (largest := risk(variances, target.weights, "max")) < least:
            best, least = extra, largest
        # Where every query is as bad as the worst, no weight would move.
        if largest <= 1.001 * risk(variances, target.weights, "total"):
            break
        if remaining:
            attention *= variances * target.weights**2 / largest
            # No descent leaves Θ = 0, so a fresh start runs beside the old one.
            starts = [extra, _own_rows(target, attention)]
            extra = _best_descent(Gram.of(target, attention), starts, steps // 8)
    return (best,)


def _covariance(extra: Floats, *, known_total: bool) -> tuple[Floats, Floats, Floats]:
    """s, B and K⁻¹B."""
    s = 1 + extra.sum(axis=0)
    B = np.vstack([extra, s]) if known_total else extra
    return s, B, np.linalg.inv(B @ B.T + np.diag(np.arange(len(B)) < len(extra))) @ B


def _variances(extra: Floats, queries: Queries) -> Floats:
    s, B, H = _covariance(extra, known_total=True)
    explained = sum(queries.apply(b * s) * queries.apply(h * s) for b, h in zip(B, H, strict=True))
    return np.asarray(squares_times(queries, s * s) - explained).clip(0)


def _best_descent(gram: Gram, starts: list[Floats], steps: int) -> Floats:
    found = (descend(gram, start, steps, known_total=True) for start in starts)
    return min(found, key=lambda each: each[1])[0]


def _own_rows(target: Target, attention: Floats) -> Floats:
    """The queries that matter most, scaled to [0, 1]. They suit a workload of a few."""
    count = math.isqrt(target.size)
    rows = target.queries.rows(np.argsort(-attention * target.weights**2, kind="stable")[:count])
    return np.asarray((rows - rows.min(axis=1)[:, None]) / (np.ptp(rows, axis=1)[:, None] + 1e-300))


def _strategy(extra: Floats) -> Matrix:
    """Least squares over zero-sum counts. The formula above loses too many digits for a decoder."""
    from scipy.linalg import qr, solve_triangular

    matrix = np.vstack([np.eye(extra.shape[1]), extra]) / (1 + extra.sum(axis=0))
    Q, R = qr(matrix[:, :-1] - matrix[:, -1:], mode="economic")
    decoder = solve_triangular(R, Q.T)
    return Matrix(matrix, np.vstack([decoder, -decoder.sum(axis=0)]))
