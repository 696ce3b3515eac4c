"""The one problem behind the norms, and the certificates of its value.

Minimise γ₂(M + θ1ᵀ) over L ≤ M ≤ H, with the row shift θ either free or zero.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.norms.linalg import squared_norms, weighted_norm


class Factors(NamedTuple):
    """A vector for each row and each column: `rows @ columns.T - shift[:, None]` is in the box."""

    rows: Floats
    columns: Floats
    shift: Floats


class Witness(NamedTuple):
    """The dual point U, p, q."""

    matrix: Floats
    row_weights: Floats
    column_weights: Floats


@dataclass(frozen=True, eq=False)
class Box:
    """The matrices between `low` and `high`. Every entry has at least one finite side.

    With `row_weights`, the rows' root mean square norm counts in place of the largest.
    """

    low: Floats
    high: Floats
    free_shift: bool = False
    row_weights: Floats | None = None

    @property
    def is_point(self) -> bool:
        """Whether the box holds one matrix only."""
        return self.low is self.high or np.array_equal(self.low, self.high)

    def lengths(self, factors: Factors) -> tuple[float, float]:
        """The two norms whose product is the upper bound."""
        rows = squared_norms(factors.rows)
        row = rows.max() if self.row_weights is None else self.row_weights @ rows
        return float(np.sqrt(row)), float(np.sqrt(squared_norms(factors.columns).max()))

    def admissible(self, witness: Witness) -> Witness:
        """A nearby witness with no weight on an open side, and zero row sums for a free shift."""
        matrix, p, q = witness
        matrix = np.where(np.isinf(np.where(matrix > 0, self.low, self.high)), 0.0, matrix)
        if self.free_shift:
            closed = np.isfinite(self.high - self.low) * q
            matrix -= closed * (matrix.sum(axis=1) / closed.sum(axis=1))[:, None]
        return Witness(matrix, p, q)

    def least_product(self, matrix: Floats) -> float:
        """The least ⟨U, M⟩ over the box: Σ min(U·L, U·H), where 0·∞ = 0."""
        corner = np.where(matrix > 0, self.low, np.where(matrix < 0, self.high, 0.0))
        return float(np.vdot(matrix, corner))

    def lower_bound(self, witness: Witness) -> float:
        """What an admissible witness proves."""
        product = self.least_product(witness.matrix)
        return product / weighted_norm(*witness) if product > 0 else 0.0
