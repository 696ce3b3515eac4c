"""The client's half: value in, message out. Nothing here imports the server or a designer."""

# Each of these registers the sampler of one kind of channel.
from ldpsim.client import (  # noqa: F401
    ball,
    bit_vector,
    cap,
    choice,
    groups,
    hashing,
    phase,
    projective,
    rounded,
    subset,
    table,
    walsh,
)
from ldpsim.client.randomizer import Randomizer, sample

__all__ = ["Randomizer", "sample"]
