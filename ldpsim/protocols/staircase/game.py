"""An objective is a game between the channel and an adversary.

The adversary weighs the values (and, for `max`, the queries) by their variance. The channel lowers
the weighted variance, its *cost*. The weights on the values are also the decoder's prior.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ldpsim.arrays import Floats, Ints
from ldpsim.protocols.staircase.messages import Prices
from ldpsim.protocols.staircase.mixture import Mixture

# The factorization only seeds the search.
FACTORIZATION_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Verdict:
    """A channel's `value` (the objective), its `cost`, and how mass on each message lowers that."""

    value: float
    cost: float
    gains: Floats
    prices: Prices

    @classmethod
    def of(
        cls, mixture: Mixture, value: float, cost: float, worth: Floats, quadratic: Floats
    ) -> "Verdict":
        """Charge each message's `worth` for the mass it takes and the balance it upsets."""
        toll = float(mixture.mass @ worth)
        linear = mixture.inverse @ ((mixture.mass * worth) @ mixture.contrasts)
        gains = worth - mixture.contrasts @ linear - toll
        return cls(value, cost, gains, Prices(quadratic, linear, toll))


class Objective(Protocol):
    """What the search needs to know of the queries."""

    public: Floats | None
    # The time that a step takes, over that of a step on a Gram matrix.
    expense: float

    @property
    def prior(self) -> Floats:
        """The prior for the next channel."""

    @property
    def query_weights(self) -> Floats:
        """The weight of each query in the cost."""

    def vectors(self) -> Floats:
        """A column for each value, from the best factorization for this objective."""

    def assess(self, mixture: Mixture, time: float) -> Verdict:
        """Judge a channel, and let the adversary answer it. `time` runs from 0 to 1."""

    def exact(self, mixture: Mixture) -> tuple[float, float]:
        """The value and the worst-case risk, in full precision. A public prior parts the two."""


class Adversary:
    """Multiplicative weights on a (queries, values) table of variances.

    Against a channel that keeps moving, plain multiplicative weights would circle the saddle
    point. These settle, because old evidence leaks away and the latest counts extra.
    """

    def __init__(self, queries: int, values: int) -> None:
        self._level = np.zeros((queries, values))
        self.weights: Floats = np.full((queries, values), 1 / self._level.size)

    def prior(self, public: Floats | None) -> Floats:
        """The weights of the values, unless a prior is public. No value is left out altogether."""
        shares = self.weights.sum(axis=0) if public is None else public
        return np.asarray(0.999 * shares + 0.001 / len(shares))

    def update(self, variances: Floats, rate: float, push: float, leak: float) -> None:
        """Move weight toward the variances that lie above the weighted mean.

        Each adds `rate` times its logarithm to its log-weight for good, and `push` times that for
        one step. The share `leak` of the log-weights fades.
        """
        excess = np.log(np.clip(variances / np.vdot(variances, self.weights), 0.1, 10))
        self._level += rate * excess - leak * self._level
        self._level = np.maximum(self._level - self._level.max(), -12)
        weights = np.exp(self._level + push * excess)
        self.weights = weights / weights.sum()

    def replace(self, queries: Ints, variances: Floats) -> None:
        """Give rows that now stand for other queries about the weight that they would have won."""
        shares = np.maximum(variances[queries] / variances.max(), 0.5)
        self._level[queries] = 20 * np.log(shares) - 1


def scores(variances: Floats, mixture: Mixture, public: Floats | None) -> Floats:
    """What an objective is the largest of: the variances, or their means if a prior is public."""
    return variances if public is None else variances @ mixture.prior[:, None]


def distinct_rows(matrix: Floats) -> tuple[Ints, Ints]:
    """The first row of each kind, and each row's kind."""
    kinds: dict[bytes, int] = {}
    # Adding 0 turns −0 into 0.
    group = np.array([kinds.setdefault((row + 0.0).tobytes(), len(kinds)) for row in matrix])
    return np.unique(group, return_index=True)[1], group


def principal_rows(queries: Floats) -> Floats:
    """As few rows as the rank, with the same Gram matrix up to rounding."""
    wide = len(queries) <= queries.shape[1]
    squares, axes = np.linalg.eigh(queries @ queries.T if wide else queries.T @ queries)
    clear = squares > 1e-13 * squares[-1]
    rows = axes[:, clear].T
    return np.asarray(rows @ queries if wide else np.sqrt(squares[clear, None]) * rows)
