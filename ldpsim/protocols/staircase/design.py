"""Column generation over staircase channels."""

import math
from dataclasses import dataclass

import numpy as np

from ldpsim.arrays import Bools, Floats
from ldpsim.errors import NotApplicableError

VERSION = 1


@dataclass(frozen=True)
class Staircase:
    """A channel whose rows take two values, `base` and e^ε times `base`."""

    pattern: Bools
    base: Floats
    prior: Floats
    query_weights: Floats
    risk: float
    epsilon: float

    @property
    def probabilities(self) -> Floats:
        """The channel, messages × values."""
        return self.base[:, None] * np.where(self.pattern, math.exp(self.epsilon), 1.0)


def _balance(pattern: Bools, z: Floats) -> Floats:
    """The nearest weights under which every value is marked equally often."""
    c = pattern - pattern.mean(axis=1, keepdims=True)
    k = c.shape[1]
    for _ in range(100):
        z = z / z.sum()
        residual = z @ c
        if np.abs(residual).max() < 1e-15:
            break
        step = c @ np.linalg.solve((c.T * z) @ c + 1 / k, residual)
        z = z * np.exp(-step / max(1.0, np.abs(step).max()))
    return z / z.sum()


def design_staircase(
    matrix: Floats,
    epsilon: float,
    objective: str = "max",
    *,
    prior: Floats | None = None,
    max_messages: int | None = None,
    target: float | None = None,
) -> Staircase:
    """A staircase channel with a low risk for the queries in `matrix`."""
    matrix = np.asarray(matrix, dtype=float)
    n, k = matrix.shape
    e, rng = math.expm1(epsilon), np.random.default_rng(0)
    if max_messages is not None and max_messages < k:
        raise NotApplicableError(f"a staircase on {k} values needs {k} messages")
    pi = np.full(k, 1 / k) if prior is None else np.asarray(prior, dtype=float)
    p = np.full(n, 1 / n if objective == "max" else 1.0)
    centred = matrix - (matrix @ pi)[:, None]
    if not np.ptp(matrix, axis=1).any():
        return Staircase(np.zeros((1, k), dtype=bool), np.ones(1), pi, p, 0.0, epsilon)
    squares, vectors = np.linalg.eigh(centred.T @ centred)
    draws = 8 * k if max_messages is None else min(8 * k, max_messages - k)
    scores = rng.standard_normal((draws, k)) @ (vectors * np.abs(squares) ** 0.25).T
    marked = scores.argsort().argsort() < max(1, round(k / (e + 2)))
    pattern = np.vstack([np.eye(k, dtype=bool), marked])
    z, best = np.ones(len(pattern)), None
    for _ in range(30):
        z = _balance(pattern, z)
        z = z / (1 + e * (z @ pattern).mean())
        w = 1 + e * (pattern @ pi)
        c = e * (pattern - (pattern @ pi)[:, None]) / w[:, None]
        information = (c.T * (z * w)) @ c
        inverse = np.linalg.inv(information + np.trace(information) / k**2)
        squared = (c @ (inverse @ centred.T)) ** 2
        variance = (squared.T * z) @ (1 + e * pattern) - centred**2
        risk = float(variance.max() if objective == "max" else variance.sum(axis=0).max())
        if best is None or risk < best.risk:
            best = Staircase(pattern, z, pi, p, max(risk, 0.0), epsilon)
        if target is not None and risk <= target:
            break
        a = squared @ p
        cost = (z * w) @ a
        gain = (a - c @ (inverse @ ((z * w * a) @ c))) / cost - 1
        z = np.maximum(z * np.exp(np.clip(gain / 2, -1, 1)), 1e-5 * z.max())
    assert best is not None
    return best
