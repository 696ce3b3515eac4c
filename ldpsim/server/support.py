"""One decoder for every channel whose messages vote for values."""

from dataclasses import dataclass
from functools import cached_property, singledispatch

import numpy as np

from ldpsim.arrays import Array, Floats, Ints
from ldpsim.channels import SupportChannel
from ldpsim.server.decoder import FlatDecoder
from ldpsim.transcript import Tally
from ldpsim.workloads import Intervals, Queries


@singledispatch
def votes(channel: SupportChannel, tally: Tally) -> Array:
    """How many messages support each value. Most channels' tallies hold just that."""
    return tally.sums


@dataclass(frozen=True, eq=False)
class SupportDecoder(FlatDecoder):
    """(the share of votes for each value − q) / (p − q).

    For a client who holds x, it has covariance a·I + b·11ᵀ + c·(e_x1ᵀ + 1e_xᵀ) + d·e_xe_xᵀ.
    So no matrix is needed, however many values there are.
    """

    channel: SupportChannel
    queries: Queries

    def histogram(self, tally: Tally) -> Floats:
        p, q = self.channel.support.own, self.channel.support.other
        return (votes(self.channel, tally) / tally.count - float(q)) / float(p - q)

    def variance_matrix(self) -> Floats:
        return self._where(self.queries.rows())

    def worst_variances(self) -> Floats:
        return self._extremes[1]

    def variances_at(self, distribution: Floats) -> Floats:
        constant, slope, curve = self._parabola
        squares = self._squares.apply(distribution)
        return constant + slope * self.queries.apply(distribution) + curve * squares

    def variances(self, tally: Tally) -> Floats:
        # The variance is itself estimated. Allow for that, by a bound on its own noise.
        least, most = self._extremes
        noise = (most - least) * np.sqrt(most / tally.count) / self._ranges
        return np.asarray((self.variances_at(self.histogram(tally)) + noise).clip(least, most))

    def total_variance(self, weights: Floats) -> float:
        constant, slope, curve = self._parabola
        varying = self.queries.adjoint(weights * slope) + curve * self._squares.adjoint(weights)
        return max(float(weights @ constant + varying.max()), 0.0)

    def cross(self, distribution: Floats, first: Floats, second: Floats) -> Floats:
        return self._pairs(
            first @ second.T,
            first * distribution @ second.T,
            (first.sum(axis=1)[:, None], second.sum(axis=1)),
            ((first @ distribution)[:, None], second @ distribution),
        )

    def covariance(self, tally: Tally, first: Ints, second: Ints) -> Floats:
        queries = self.queries
        if not isinstance(queries, Intervals):
            return super().covariance(tally, first, second)
        # Two intervals meet in an interval, so long ones need not be written out.
        running = np.append(0, np.cumsum(self.plausible(tally)))
        start = np.maximum(queries.starts[first], queries.starts[second])
        stop = np.maximum(np.minimum(queries.stops[first], queries.stops[second]), start)
        means = running[queries.stops] - running[queries.starts]
        return self._pairs(
            (stop - start).astype(float),
            running[stop] - running[start],
            (self._sums[first], self._sums[second]),
            (means[first], means[second]),
        )

    def tail_scales(self) -> Floats:
        support = self.channel.support
        everything = self.queries.map(np.abs).apply(np.ones(self.channel.size))
        few = 2 * support.most * abs(self.queries.entries()).max(axis=1)
        return np.asarray(np.minimum(everything, few) / float(3 * (support.own - support.other)))

    @cached_property
    def _coefficients(self) -> tuple[float, float, float, float]:
        """a, b, c and d, in exact arithmetic, since they nearly cancel at extreme ε."""
        support = self.channel.support
        p, q = support.own, support.other
        b = support.two_others - q * q
        c = support.own_and_other - p * q - b
        a, d = q * (1 - q) - b, p * (1 - p) - q * (1 - q) - 2 * c
        gap = (p - q) ** 2
        return float(a / gap), float(b / gap), float(c / gap), float(d / gap)

    def _pairs(
        self,
        overlap: Floats,
        shared: Floats,
        sums: tuple[Floats, Floats],
        means: tuple[Floats, Floats],
    ) -> Floats:
        a, b, c, d = self._coefficients
        mixed = means[0] * sums[1] + sums[0] * means[1]
        return np.asarray(a * overlap + b * sums[0] * sums[1] + c * mixed + d * shared)

    @cached_property
    def _squares(self) -> Queries:
        return self.queries.map(np.square)

    @cached_property
    def _sums(self) -> Floats:
        return self.queries.apply(np.ones(self.channel.size))

    @cached_property
    def _ranges(self) -> Floats:
        spans = np.ptp(self.queries.entries(), axis=1)
        return np.where(spans > 0, spans, 1)

    @cached_property
    def _parabola(self) -> tuple[Floats, Floats, float]:
        """Query i has variance constant_i + slope_i·W_ix + curve·W_ix²."""
        a, b, c, d = self._coefficients
        lengths = self._squares.apply(np.ones(self.channel.size))
        return a * lengths + b * self._sums**2, 2 * c * self._sums, d

    def _where(self, entries: Floats) -> Floats:
        constant, slope, curve = self._parabola
        return np.maximum(constant[:, None] + (slope[:, None] + curve * entries) * entries, 0)

    @cached_property
    def _extremes(self) -> tuple[Floats, Floats]:
        variances = self._where(self.queries.entries())
        return variances.min(axis=1), variances.max(axis=1)
