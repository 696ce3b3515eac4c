"""Sampling PrivUnitG by rejection."""

import numpy as np

from ldpsim.arrays import Floats, Ints
from ldpsim.channels import GaussianCap
from ldpsim.client.randomizer import sample
from ldpsim.randomness import bernoulli


@sample.register
def _(channel: GaussianCap, inputs: Ints, rng: np.random.Generator) -> Floats:
    # The value only decides which draw is kept. It never enters the message's arithmetic, so the
    # message's low bits say nothing about it.
    messages = np.empty((len(inputs), *channel.shape), np.float32)
    directions = channel.directions[inputs].astype(np.float32)
    waiting = np.arange(len(inputs))
    while len(waiting):
        draws = rng.standard_normal((len(waiting), *channel.shape), np.float32)
        inside = np.einsum("ij,ij->i", draws, directions[waiting]) >= channel.threshold
        accepted = inside | bernoulli(rng, channel.outside, len(waiting))
        messages[waiting[accepted]] = draws[accepted]
        waiting = waiting[~accepted]
    return messages
