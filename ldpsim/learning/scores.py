"""How a protocol's answers, the scores, relate to the concepts' losses."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ldpsim.arrays import Floats
from ldpsim.cache import cached
from ldpsim.concepts import ConceptClass
from ldpsim.errors import InputError
from ldpsim.learning.tails import Tails, balance
from ldpsim.protocols import Protocol
from ldpsim.server import FlatDecoder
from ldpsim.workloads import Dense

_ROUNDING = 1e-9
# The tails of all differences take about concepts² × values² steps, and concepts² of memory.
_MOST_PAIRED_CONCEPTS = 1024
_MOST_PAIRED_ENTRIES = 1 << 16
_CHUNK_ENTRIES = 1 << 22


@dataclass(frozen=True, eq=False)
class Scores:
    """A concept's score on an example is its loss there, 0 or 1, plus a slack of at least 0."""

    concepts: ConceptClass
    protocol: Protocol

    @cached_property
    def slack(self) -> tuple[float, float]:
        """The most slack on an example that a concept gets right, and on one that it gets wrong."""
        right = wrong = 0.0
        blocks = self.protocol.workload.blocks, self.concepts.workload.blocks
        for scores, losses in zip(*blocks, strict=True):
            mistakes = losses.queries.rows()
            excess = scores.queries.rows() - mistakes
            if excess.min() < -_ROUNDING:
                raise InputError("this protocol's answers do not bound these concepts' losses")
            right = max(right, float(excess[mistakes == 0].max()))
            wrong = max(wrong, float(excess[mistakes == 1].max()))
        return right, wrong

    @property
    def highest(self) -> float:
        """The highest score on any example."""
        return 1 + self.slack[1]

    def ceiling(self, loss: float) -> float:
        """The highest mean score of a concept with at most this loss."""
        right, wrong = self.slack
        return loss + right * (1 - loss) + wrong * loss

    def floor(self, scores: Floats) -> Floats:
        """The least loss of a concept with this mean score: the inverse of `ceiling`."""
        right, wrong = self.slack
        return (scores - right) / (1 + wrong - right)

    def tails(self, mean: float | None = None) -> Tails:
        """The tails of each estimate about its score on the population."""
        return self._noise.drawn(0, self.highest, mean)

    def separate(self, theta: float, alpha: float, clients: float) -> tuple[float, float]:
        """The score that best parts losses of θ from losses of θ + α, and the chance of erring."""
        low, high = self.ceiling(theta), theta + alpha
        place, failure = balance(self.tails(low), self.tails(high), high - low, clients)
        return low + place, failure

    @cached_property
    def differences(self) -> Tails | None:
        """The (concepts, concepts) tails of one estimate less another, where they are few.

        Similar concepts share most of their noise, which then cannot change their order.
        """
        decoder, (rows, columns) = self.protocol.decoder, self.protocol.workload.shape
        few = 1 < rows <= _MOST_PAIRED_CONCEPTS and rows * columns <= _MOST_PAIRED_ENTRIES
        if not few or not isinstance(decoder, FlatDecoder):
            return None
        return Tails(*cached(_difference_tails, decoder))

    @cached_property
    def _noise(self) -> Tails:
        return Tails.of(self.protocol.decoder)


def _difference_tails(decoder: Any) -> tuple[Floats, Floats]:
    rows = decoder.queries.rows()
    variances, scales = np.zeros((2, len(rows), len(rows)))
    pairs = np.array(np.triu_indices(len(rows), 1))
    chunks = -(-pairs.shape[1] * rows.shape[1] // _CHUNK_ENTRIES)
    for first, second in np.array_split(pairs, chunks, axis=1):
        tails = Tails.of(replace(decoder, queries=Dense(rows[first] - rows[second])))
        variances[first, second], scales[first, second] = tails.variances, tails.scales
    return variances + variances.T, scales + scales.T
