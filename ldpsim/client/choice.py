"""Sampling a part, and then its message."""

import math

import numpy as np

from ldpsim.arrays import Array, Ints
from ldpsim.channels import Choice
from ldpsim.channels.choice import groups
from ldpsim.client.randomizer import chunk_size, sample
from ldpsim.randomness import TOTAL

_CHUNK_BYTES = 1 << 25


@sample.register
def _(channel: Choice, inputs: Ints, rng: np.random.Generator) -> Array:
    draws = rng.integers(TOTAL, size=len(inputs))
    chosen = np.searchsorted(np.cumsum(channel.weights), draws, side="right")
    messages = np.empty((len(inputs), *channel.shape), channel.dtype)
    for number, rows in groups(chosen, len(channel.parts)):
        part, view = channel.parts[number], channel.views[number]
        for start in range(0, len(rows), step := chunk_size(part)):
            some = rows[start : start + step]
            messages[some] = channel.wrap(number, sample(part, view.read(inputs[some]), rng))
    return messages


@chunk_size.register
def _(channel: Choice) -> int:
    # Large, so that each of many parts still gets enough clients to work on in bulk.
    return max(1, _CHUNK_BYTES // (32 + math.prod(channel.shape)))
