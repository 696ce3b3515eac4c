"""Drawing the summed statistics of many clients without making their messages."""

from functools import singledispatch

import numpy as np

from ldpsim.arrays import Array, Ints
from ldpsim.channels import BitVector, Channel, Table
from ldpsim.errors import NotApplicableError
from ldpsim.randomness import TOTAL


@singledispatch
def draw_sums(channel: Channel, inputs: Ints, counts: Ints, rng: np.random.Generator) -> Array:
    """The statistics of `counts[i]` clients who hold `inputs[i]`, for each i."""
    raise NotApplicableError("this method's tally cannot be drawn at once")


@draw_sums.register
def _(channel: Table, inputs: Ints, counts: Ints, rng: np.random.Generator) -> Array:
    return np.asarray(rng.multinomial(counts, channel.weights.T[inputs] / TOTAL).sum(axis=0))


@draw_sums.register
def _(channel: BitVector, inputs: Ints, counts: Ints, rng: np.random.Generator) -> Array:
    holders = np.bincount(inputs, counts, channel.size).astype(np.int64)
    own = rng.binomial(holders, channel.own / TOTAL)
    return np.asarray(own + rng.binomial(counts.sum() - holders, channel.other / TOTAL))
