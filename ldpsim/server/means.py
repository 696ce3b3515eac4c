"""Decoding means.

Each magnitude is scaled to an x in [−1, 1]. A client who picks its part, with probability s,
contributes Y/s, where Y is the value of what they reported, and anyone else contributes 0. E[Y²] is
linear between the grid's points, so the variance E[Y²]/s − x² is a parabola on each step.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ldpsim.arrays import Floats, Ints
from ldpsim.channels import Choice, Subset, Table
from ldpsim.channels.ball import Ball
from ldpsim.channels.rounded import Magnitude, Magnitudes
from ldpsim.domain import Domain
from ldpsim.server.decoder import Decoder
from ldpsim.server.sums import split
from ldpsim.transcript import Tally
from ldpsim.workloads.queries import check_dense

# Up to this many values, the worst one is found by trying each.
_MOST_TRIED = 1 << 12


def lean(inner: Subset | Ball, order: int = 1) -> float:
    """The mean product of `order` of the reported points, as a multiple of the true points'."""
    if isinstance(inner, Ball):
        return inner.lean(order)
    return float(inner.support.own - inner.support.other)


@dataclass(frozen=True, eq=False)
class Scale:
    """How `count` numbers on a grid go through `inner`, and the value of each one's report.

    A table reports on one number. The other channels report a point of the grid for each.
    """

    inner: Table | Subset | Ball
    count: int
    steps: int
    values: Floats

    @property
    def grid(self) -> Floats:
        return np.linspace(-1, 1, self.steps + 1)

    @cached_property
    def reports(self) -> Floats:
        """The probability of each of one number's reports, at each point of the grid."""
        if isinstance(self.inner, Table):
            return self.inner.probabilities()
        truthful = lean(self.inner)
        return truthful * np.eye(self.steps + 1) + (1 - truthful) / (self.steps + 1)

    @cached_property
    def squares(self) -> Floats:
        """E[Y²] at each point of the grid."""
        return self.values**2 @ self.reports

    def variance(self, x: Floats, share: float | Floats) -> Floats:
        return np.maximum(np.interp(x, self.grid, self.squares) / share - x**2, 0)

    def worst(self, share: float) -> float:
        """The largest variance, which is at the top of some step's parabola."""
        tops = np.diff(self.squares) * self.steps / (4 * share)
        return float(self.variance(tops.clip(self.grid[:-1], self.grid[1:]), share).max())

    def counted(self, sums: Floats, axes: tuple[int, ...]) -> Floats:
        """The table of some of the numbers' reports."""
        others = tuple(axis for axis in range(self.count) if axis not in axes)
        return np.asarray(sums.reshape((len(self.values),) * self.count).sum(axis=others))

    def at_points(self, sums: Floats, share: float, clients: int) -> float:
        """The mean variance of the clients' points of the grid, erring on the high side."""
        wanted = self.squares / share - self.grid**2
        weights = self._inverse @ wanted
        bias = (wanted - weights @ self.reports).max()
        noise = np.sqrt((weights**2 @ self.reports).max() / (share * clients))
        return float(weights @ sums / (share * clients) + bias + noise)

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.pinv(self.reports.T, rtol=1e-6)


@dataclass(frozen=True)
class _Coordinate:
    source: Magnitude
    part: int
    axis: int
    scale: Scale
    share: float

    def variance(self, codes: Ints) -> Floats:
        return self.scale.variance(2 * (self.source.of(codes) / self.source.top) - 1, self.share)

    def worst(self) -> float:
        if self.source.last < _MOST_TRIED:
            return float(self.variance(np.arange(self.source.last + 1)).max())
        return self.scale.worst(self.share)


@dataclass(frozen=True, eq=False)
class MeanDecoder(Decoder):
    """Query i is `centres[i]` + `radii[i]`·x, for the channel's magnitude number `order[i]`."""

    channel: Choice
    domain: Domain
    scales: tuple[Scale, ...]
    order: Ints
    centres: Floats
    radii: Floats

    def answers(self, tally: Tally) -> Floats:
        return self.centres + self.radii * self._means(tally)[self.order]

    def variances(self, tally: Tally) -> Floats:
        least = np.maximum(abs(self._means(tally)) - 2 * np.sqrt(self._worst / tally.count), 0)
        variances = [
            # Rounding adds the rest: at most a quarter of a squared step, and at most 1 − x².
            each.scale.at_points(sums, each.share, tally.count)
            + min(1 / each.scale.steps**2, max(1 - mean**2, 0))
            for each, sums, mean in zip(self._coordinates, self._reports(tally), least, strict=True)
        ]
        return self._in_units(np.clip(variances, 0, self._worst))

    def covariance(self, tally: Tally, first: Ints, second: Ints) -> Floats:
        """Numbers that no client sends together count as uncorrelated in the data."""
        means = self._means(tally).clip(-1, 1)
        one, other = np.broadcast_arrays(self.order[first], self.order[second])
        covariance = np.array(-means[one] * means[other])
        parts, owns = (
            np.array([each.part for each in self._coordinates]),
            split(self.channel, tally),
        )
        together = (parts[one] == parts[other]) & (one != other)
        pairs = zip(one[together].tolist(), other[together].tolist(), strict=True)
        covariance[together] = [self._together(owns, *pair) for pair in pairs]
        covariance *= self.radii[first] * self.radii[second]
        scaled = self.variances(tally)[first] * self.radii[second]
        same = np.divide(scaled, self.radii[first], np.zeros(one.shape), where=scaled > 0)
        return np.where(one == other, same, covariance)

    def worst_variances(self) -> Floats:
        return self._in_units(self._worst)

    def total_variance(self, weights: Floats) -> float:
        if self.domain.size <= _MOST_TRIED:
            return float((weights @ self.variance_matrix()).max())
        return float(weights @ self.worst_variances())

    def tail_scales(self) -> Floats:
        reaches = [abs(each.scale.values).max() / each.share + 1 for each in self._coordinates]
        return np.asarray(self.radii * np.array(reaches)[self.order] / 3)

    def variance_matrix(self) -> Floats:
        check_dense(len(self.order), self.domain.size)
        codes = self.domain.unflatten(np.arange(self.domain.size))
        variances = [each.variance(codes[:, each.source.column]) for each in self._coordinates]
        return np.asarray(self.radii[:, None] ** 2 * np.array(variances)[self.order])

    @cached_property
    def _coordinates(self) -> list[_Coordinate]:
        parts = zip(self.channel.views, self.scales, self.channel.shares.tolist(), strict=True)
        return [
            _Coordinate(source, part, axis, scale, share)
            for part, (view, scale, share) in enumerate(parts)
            if isinstance(view, Magnitudes)
            for axis, source in enumerate(view.sources)
        ]

    @cached_property
    def _worst(self) -> Floats:
        return np.array([each.worst() for each in self._coordinates])

    def _in_units(self, variances: Floats) -> Floats:
        return self.radii**2 * variances[self.order]

    def _reports(self, tally: Tally) -> list[Floats]:
        owns = split(self.channel, tally)
        return [
            each.scale.counted(owns[each.part].sums, (each.axis,)) for each in self._coordinates
        ]

    def _means(self, tally: Tally) -> Floats:
        reports = zip(self._coordinates, self._reports(tally), strict=True)
        return (
            np.array([each.scale.values @ sums / each.share for each, sums in reports])
            / tally.count
        )

    def _together(self, owns: list[Tally], first: int, second: int) -> float:
        """Two numbers in one message have E[YY′] = xx′·lean₂/lean₁²."""
        one, other = self._coordinates[first], self._coordinates[second]
        scale, own = one.scale, owns[one.part]
        products = scale.values @ scale.counted(own.sums, (one.axis, other.axis)) @ scale.values
        assert not isinstance(scale.inner, Table)
        gain = lean(scale.inner, 2) / lean(scale.inner) ** 2
        moment = np.clip(products / (gain * max(own.count, 1)), -1, 1)
        return float((gain / one.share - 1) * moment)
