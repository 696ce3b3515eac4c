"""The best decoder of a table, for more ranges than can be written out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.channels import Table
from ldpsim.server.decoder import FlatDecoder
from ldpsim.server.table import TableDecoder
from ldpsim.transcript import Tally
from ldpsim.workloads import Intervals


@dataclass(frozen=True, eq=False)
class TallDecoder(FlatDecoder):
    """As `TableDecoder`. A range is a difference of two prefixes, so their moments are enough."""

    channel: Table
    queries: Intervals
    prior: Floats

    @cached_property
    def prefixes(self) -> TableDecoder:
        """The same decoder, for the prefixes."""
        size = self.queries.size
        queries = Intervals(np.zeros(size, np.int64), np.arange(1, size + 1), size)
        return TableDecoder(self.channel, queries, self.prior)

    def histogram(self, tally: Tally) -> Floats:
        return self.prefixes.histogram(tally)

    def cross(self, distribution: Floats, first: Floats, second: Floats) -> Floats:
        return self.prefixes.cross(distribution, first, second)

    def variances(self, tally: Tally) -> Floats:
        return self.variances_at(self.plausible(tally))

    def variances_at(self, distribution: Floats) -> Floats:
        squares = self._squares(self.prefixes.probabilities @ distribution)
        return np.maximum(squares - self.queries.apply(distribution), 0)

    def total_variance(self, weights: Floats) -> float:
        contributions = self.prefixes.contributions
        squares = np.einsum("xo,xo->o", contributions, self.queries.gram(weights) @ contributions)
        totals = squares @ self.prefixes.probabilities - self.queries.adjoint(weights)
        return max(float(totals.max()), 0.0)

    def worst_variances(self) -> Floats:
        """A bound, in which each message has the largest chance that any value gives it."""
        return self._squares(self.prefixes.probabilities.max(axis=1))

    def tail_scales(self) -> Floats:
        return np.full(self.queries.shape[0], (np.ptp(self._running, axis=0).max() + 1) / 3)

    @cached_property
    def _running(self) -> Floats:
        """Each message's contribution to each prefix, from the empty one on."""
        return np.pad(self.prefixes.contributions.cumsum(axis=0), ((1, 0), (0, 0)))

    def _squares(self, chances: Floats) -> Floats:
        """Each query's squared contributions, summed with these weights of the messages."""
        moments, queries = self._running * chances @ self._running.T, self.queries
        ends = moments.diagonal()
        crossed = moments[queries.starts, queries.stops]
        return np.asarray(np.maximum(ends[queries.starts] + ends[queries.stops] - 2 * crossed, 0))
