"""The two private questions that an estimator asks, under each trust model.

Each question spends a `part` of the whole: of ε for a curator, and of the clients locally. A
source holds one or many independent samples, and answers for them all at once.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ldpsim.accounting.budget import Budget
from ldpsim.arrays import Array, Floats, Ints
from ldpsim.central.noise import exponential_mechanism, laplace
from ldpsim.central.sums import SUM_ERROR
from ldpsim.inference.bits import Bits
from ldpsim.inference.families import Family
from ldpsim.inference.grids import Grid
from ldpsim.inference.noisy_search import ROUNDS, SHORT, noisy_search

# A sensitivity of 1, with room for the rounding of a weighted score.
_ROUNDED = 1.001
# All the places that are far from the median share a chance of e^−40.
_FAR = 40
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


@dataclass(frozen=True, eq=False)
class Sample:
    """Values of the statistic, and how many records have each. Sorted ones are quicker."""

    values: Floats
    counts: Array

    def total(self, low: float, high: float) -> float:
        """The sum of the records' places in a window. One record moves it by at most 1."""
        terms = self.values.clip(low, high)
        terms -= low
        terms /= high - low
        terms *= self.counts
        # numpy sums in halves, so `SUM_ERROR` holds. It would not for a dot product.
        return float(terms.sum())

    def above(self, cuts: Floats) -> Floats:
        """How many records lie above each rising cut. One record moves each by at most 1."""
        between = np.bincount(np.searchsorted(cuts, self.values), self.counts, len(cuts) + 1)
        return np.asarray(self.counts.sum() - between.cumsum()[:-1])

    def stretches(
        self, grid: Grid, around: float | None, depth: float
    ) -> tuple[Ints, Ints, Floats]:
        """The grid, cut where its score changes: each stretch's start, length and score.

        The score is minus the most records on either side, down to `depth` under −n/2. One record
        moves it by at most 1.
        """
        values = self.values if around is None else abs(self.values - around)
        order = np.argsort(values, kind="stable")
        places, passed = grid.places(values[order]), np.append(0, self.counts[order].cumsum())
        half = passed[-1] / 2
        # Past the records that lie within `depth` of the middle, the score is flat.
        first, last = np.searchsorted(passed, [half - depth - 1, half + depth + 1])
        near = places[max(first - 1, 0) : last + 1]
        # `np.unique` would hash these integers, which is thirty times slower.
        edges = np.sort(np.concatenate([[0], near, near + 1, [grid.size]]))
        edges = edges[np.append(True, np.diff(edges) > 0)]
        below, reached = (passed[places.searchsorted(edges[:-1], side)] for side in _SIDES)
        most = np.maximum(below, passed[-1] - reached)
        return edges[:-1], np.diff(edges), -np.minimum(most, half + depth)


class Source(ABC):
    """`size` samples of equally many records."""

    size: int

    @abstractmethod
    def median(self, grid: Grid, part: float, around: Floats | None = None) -> Floats:
        """A value of the grid near the median of T, or of |T − `around`|."""

    @abstractmethod
    def share(self, low: Floats, high: Floats, part: float) -> Floats:
        """The mean of T, clipped to a window, as a share of the window."""


class Curator(Source):
    """Holds the records, and refuses to spend more than ε."""

    def __init__(self, samples: Sequence[Sample], epsilon: float, rng: np.random.Generator) -> None:
        self.size, self._samples, self._rng = len(samples), samples, rng
        self._budget, self._count = Budget(epsilon), float(samples[0].counts.sum())
        self._move = 1 + 2 * self._count * SUM_ERROR

    def median(self, grid: Grid, part: float, around: Floats | None = None) -> Floats:
        epsilon, places = self._spend(part), []
        temperature = 2 * laplace(_ROUNDED, epsilon, entries=1).scale
        depth = temperature * (math.log(grid.size) + _FAR)
        for number, sample in enumerate(self._samples):
            centre = None if around is None else around[number]
            starts, lengths, scores = sample.stretches(grid, centre, depth)
            # The exponential mechanism on the whole grid: a stretch weighs as much as its places.
            weighted = scores + temperature * np.log(lengths)
            chosen = exponential_mechanism(weighted, _ROUNDED, epsilon, self._rng)
            places.append(starts[chosen] + self._rng.integers(lengths[chosen]))
        return grid.values(np.array(places))

    def share(self, low: Floats, high: Floats, part: float) -> Floats:
        totals = list(map(Sample.total, self._samples, low, high))
        noise = laplace(self._move, self._spend(part), entries=1)
        return np.asarray(noise.add(totals, self._rng) / self._count)

    def select(self, cuts: Floats, shares: Floats, part: float) -> Ints:
        """The candidate whose share above its cut fits the records."""
        scores = [-abs(sample.above(cuts) - shares * self._count) for sample in self._samples]
        return exponential_mechanism(scores, self._move, self._spend(part), self._rng)

    def _spend(self, part: float) -> float:
        return self._budget.spend(part * self._budget.epsilon * (1 - 1e-12))


class Clients(Source):
    """Asks fresh clients for one bit each, and finds a median by bisection."""

    def __init__(self, size: int, count: int, bits: Bits, rng: np.random.Generator) -> None:
        self.size, self._count, self._bits, self._rng = size, count, bits, rng

    def median(self, grid: Grid, part: float, around: Floats | None = None) -> Floats:
        clients = int(part * self._count)
        if grid.steps <= SHORT:
            each = clients // grid.steps
            places = grid.bisect(lambda cuts: self._beyond(cuts, around, each) > 0.5, self.size)
            return grid.values(places)
        asked = -(-clients // ROUNDS)
        error = math.sqrt(self._bits.variance / asked)
        # The log-odds of a share that lies this many standard errors to one side of a half.
        signal = min(0.5 / error, 1)

        def evidence(cuts: Floats) -> Floats:
            scores = (self._beyond(cuts, around, asked) - 0.5) / error
            return np.asarray(2 * signal * scores.clip(-3, 3))

        return noisy_search(grid, evidence, clients // asked, self.size)

    def share(self, low: Floats, high: Floats, part: float) -> Floats:
        return self._within(low, high, int(part * self._count))

    @abstractmethod
    def _beyond(self, cuts: Floats, around: Floats | None, asked: int) -> Floats:
        """The estimated share whose T, or |T − `around`|, is above the cut."""

    @abstractmethod
    def _within(self, low: Floats, high: Floats, asked: int) -> Floats:
        """Each client holds a 1 with the chance that is their place in the window."""


class RealClients(Clients):
    """One sample, whose clients each send one message in all."""

    def __init__(self, values: Floats, bits: Bits, rng: np.random.Generator) -> None:
        super().__init__(1, len(values), bits, rng)
        self._waiting = rng.permutation(values)

    def _beyond(self, cuts: Floats, around: Floats | None, asked: int) -> Floats:
        values = self._next(asked)
        return self._collect((values if around is None else abs(values - around)) > cuts)

    def _within(self, low: Floats, high: Floats, asked: int) -> Floats:
        return self._collect(self._next(asked) > self._rng.uniform(low, high, asked))

    def _next(self, asked: int) -> Floats:
        values, self._waiting = self._waiting[:asked], self._waiting[asked:]
        return values

    def _collect(self, held: Array) -> Floats:
        return self._bits.protocol.aggregator.estimate(self._bits.send(held, self._rng)).values


class DrawnClients(Clients):
    """Clients from a family at θ. A round's count of ones is binomial, and is drawn at once."""

    def __init__(
        self,
        family: Family,
        theta: float,
        size: int,
        count: int,
        bits: Bits,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(size, count, bits, rng)
        self._family, self._theta = family, theta

    def _beyond(self, cuts: Floats, around: Floats | None, asked: int) -> Floats:
        above, theta = self._family.above, self._theta
        if around is None:
            return self._collect(above(theta, cuts), asked)
        return self._collect(above(theta, around + cuts) + 1 - above(theta, around - cuts), asked)

    def _within(self, low: Floats, high: Floats, asked: int) -> Floats:
        return self._collect(self._family.share(self._theta, low, high), asked)

    def _collect(self, held: Floats, asked: int) -> Floats:
        return self._bits.held(self._rng.binomial(asked, self._bits.sent(held)) / asked)
