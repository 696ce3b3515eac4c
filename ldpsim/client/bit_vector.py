"""Sampling unary encodings."""

import numpy as np

from ldpsim.arrays import Ints
from ldpsim.channels import BitVector
from ldpsim.channels.base import pack
from ldpsim.client.randomizer import sample
from ldpsim.randomness import bernoulli


@sample.register
def _(channel: BitVector, inputs: Ints, rng: np.random.Generator) -> Ints:
    clients = len(inputs)
    bits = bernoulli(rng, channel.other, clients * channel.size)
    bits[np.arange(clients) * channel.size + inputs] = bernoulli(rng, channel.own, clients)
    return pack(bits.reshape(clients, channel.size))
