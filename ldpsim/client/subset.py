"""Sampling subsets, and randomized response."""

import numpy as np

from ldpsim.arrays import Ints
from ldpsim.channels import Subset
from ldpsim.channels.base import pack
from ldpsim.client.randomizer import sample
from ldpsim.randomness import bernoulli


def respond(values: Ints, size: int, own: int, rng: np.random.Generator) -> Ints:
    """Each value with probability `own / TOTAL`, or else one of the `size` − 1 others."""
    lies = rng.integers(size - 1, size=len(values))
    lies += lies >= values
    return np.where(bernoulli(rng, own, len(values)), values, lies)


@sample.register
def _(channel: Subset, inputs: Ints, rng: np.random.Generator) -> Ints:
    size, members, clients = channel.size, channel.members, len(inputs)
    if members == 1:
        return respond(inputs, size, channel.own, rng)
    starts = np.arange(clients) * size
    taken = np.zeros(clients * size, bool)
    honest = bernoulli(rng, channel.own, clients)
    taken[starts + inputs] = honest
    # Floyd's algorithm among the other values. A client who kept its own skips the first pick.
    for last in range(size - 1 - members, size - 1):
        pick = rng.integers(last + 1, size=clients)
        pick += starts + (pick >= inputs)
        pick = np.where(taken[pick], starts + last + (last >= inputs), pick)
        taken[pick] = True if last > size - 1 - members else ~honest
    bits = taken.reshape(clients, size)
    return pack(bits) if channel.packed else bits.nonzero()[1].reshape(clients, members)
