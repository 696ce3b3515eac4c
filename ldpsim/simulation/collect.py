"""A population's tally: client by client, or drawn at once with the same distribution."""

import math

import numpy as np

from ldpsim import checks
from ldpsim.errors import NotApplicableError
from ldpsim.estimate import Estimate
from ldpsim.populations import Population
from ldpsim.protocols import Protocol
from ldpsim.randomness import Rng, generator
from ldpsim.simulation.shortcuts import draw_sums
from ldpsim.transcript import Tally

MODES = ("auto", "clients", "tally")

_CHUNK_BYTES = 1 << 25


def simulate(
    protocol: Protocol, clients: Population, rng: Rng = None, mode: str = "auto"
) -> Estimate:
    """The estimate that the server gets when each of `clients` reports once."""
    return protocol.aggregator.estimate(collect(protocol, clients, rng, mode))


def collect(protocol: Protocol, clients: Population, rng: Rng = None, mode: str = "auto") -> Tally:
    """The tally of `clients`. `mode` is "clients", "tally", or "auto" for the quicker."""
    clients, source = clients.select(protocol.workload.domain), generator(rng)
    if checks.one_of("mode", mode, MODES) != "clients":
        channel = protocol.randomizer.parameters
        try:
            inputs = channel.inputs(clients.domain, clients.rows)
            sums = draw_sums(channel, inputs, clients.weights, source)
            return Tally(sums, clients.clients, protocol.aggregator.fingerprint)
        except NotApplicableError:
            if mode == "tally":
                raise
    return _one_by_one(protocol, clients, source)


def _one_by_one(protocol: Protocol, clients: Population, rng: np.random.Generator) -> Tally:
    channel = protocol.randomizer.parameters
    each = channel.dtype.itemsize * math.prod(channel.shape) + 8 * clients.domain.width
    chunks = clients.chunks(max(1, _CHUNK_BYTES // each))
    return protocol.aggregator.tally(protocol.randomizer.randomize_codes(c, rng) for c in chunks)
