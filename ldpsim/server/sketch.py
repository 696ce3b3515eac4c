"""Decoding a count-mean sketch.

Each row hashes text into cells, and a client reports on their cell in one row. In a row, a string's
share is its cell's less the mean of the *free* cells, which hold no string that is asked about. Its
answer averages the rows in which it shares its cell with no other such string.

So strings that are asked about never bias each other. The others fall into a string's cell and into
a free one equally often, so what they add has mean 0 over the hash keys, and a variance of about
Σ share² / (rows·cells). The free cells measure that, and `variances` includes it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ldpsim.arrays import Floats, Ints
from ldpsim.channels import Choice
from ldpsim.channels.walsh import Walsh
from ldpsim.errors import LimitError
from ldpsim.server.decoder import Decoder
from ldpsim.server.sums import split
from ldpsim.server.walsh import centred_noise
from ldpsim.transcript import Tally


@dataclass(frozen=True, eq=False)
class SketchDecoder(Decoder):
    """The shares of `texts`, from the last `rows` parts of the channel, which are all alike."""

    channel: Choice
    rows: int
    texts: Ints

    def answers(self, tally: Tally) -> Floats:
        rows = zip(self._weights, self._cells, self._estimates(tally), strict=True)
        answers = sum(weights * (row[cells] - free.mean()) for weights, cells, (row, free) in rows)
        return np.asarray(answers)[self._distinct[1]]

    def variances(self, tally: Tally) -> Floats:
        other, own = self._terms
        noise = np.sign(own) * np.sqrt(self.worst_variances() / tally.count)
        spreads = np.array([free.var() for _, free in self._estimates(tally)])
        collisions = np.maximum(tally.count * spreads - self._noise[0] / self._shares, 0)
        held = (self.answers(tally) + noise).clip(0, 1)
        return np.asarray(other + own * held + (collisions @ self._weights**2)[self._distinct[1]])

    def covariance(self, tally: Tally, first: Ints, second: Ints) -> Floats:
        one, other = self._distinct[1][first], self._distinct[1][second]
        rows = zip(self._weights, self._noise[0] / (self._shares * self._free), strict=True)
        shared = sum(noise * weights[one] * weights[other] for weights, noise in rows)
        return np.where(one == other, self.variances(tally)[first], shared)

    def worst_variances(self) -> Floats:
        other, own = self._terms
        return other + np.maximum(own, 0)

    def total_variance(self, weights: Floats) -> float:
        other, own = self._terms
        return float(weights @ other + np.bincount(self._distinct[1], weights * own).max(initial=0))

    def tail_scales(self) -> Floats:
        reaches = (self._weights / self._shares[:, None]).max(axis=0) / self._gap
        return np.asarray((reaches[self._distinct[1]] + 1) / 3)

    @property
    def _part(self) -> Walsh:
        part = self.channel.parts[-1]
        assert isinstance(part, Walsh)
        return part

    @property
    def _shares(self) -> Floats:
        return self.channel.shares[-self.rows :]

    @cached_property
    def _gap(self) -> float:
        return float(self._part.support.own - self._part.support.other)

    @cached_property
    def _noise(self) -> tuple[float, float]:
        return centred_noise(self._part)

    @cached_property
    def _distinct(self) -> tuple[Ints, Ints]:
        return np.unique(self.texts, axis=0, return_inverse=True)

    @cached_property
    def _cells(self) -> Ints:
        return np.array([view.read(self._distinct[0]) for view in self.channel.views[-self.rows :]])

    @cached_property
    def _free(self) -> Ints:
        return np.array([self._part.size - len(np.unique(cells)) for cells in self._cells])

    @cached_property
    def _weights(self) -> Floats:
        alone = np.array([np.bincount(cells)[cells] == 1 for cells in self._cells])
        if not alone.any(axis=0).all() or not self._free.all():
            raise LimitError("these strings crowd the sketch. Ask about fewer at a time")
        return np.asarray(alone / alone.sum(axis=0))

    @cached_property
    def _terms(self) -> tuple[Floats, Floats]:
        """Each query's variance for a client with another string, and what holding its own adds."""
        (a, e), squares = self._noise, self._weights**2 / self._shares[:, None]
        other, own = a * (1 + 1 / self._free) @ squares, e * squares.sum(axis=0) - 1
        return other[self._distinct[1]], own[self._distinct[1]]

    def _estimates(self, tally: Tally) -> Iterator[tuple[Floats, Floats]]:
        """For each row, the share of every cell and of the free ones, up to one constant."""
        owns = split(self.channel, tally)[-self.rows :]
        for own, share, cells in zip(owns, self._shares, self._cells, strict=True):
            row = own.sums / (self._gap * share * tally.count)
            yield row, np.delete(row, cells)
