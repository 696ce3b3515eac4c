"""Generators, and exact draws from integer weights."""

import secrets
from typing import TypeAlias

import numpy as np

from ldpsim.arrays import Bools, Ints
from ldpsim.errors import InputError

Rng: TypeAlias = "int | np.integer | np.random.SeedSequence | np.random.Generator | None"

# Every sampled probability is a whole number over this. It fits a double, so JSON keeps it.
WEIGHT_BITS = 52
TOTAL = 1 << WEIGHT_BITS


def generator(rng: Rng = None) -> np.random.Generator:
    """The generator for a seed, or a new cryptographic one for `None`.

    Seeds are for simulation. Never keep the cryptographic generator on an object: a forked or
    pickled copy would replay it.
    """
    if rng is None:
        from randomgen import ChaCha

        return np.random.Generator(ChaCha(key=secrets.randbits(256), rounds=20))
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be None, a seed or a Generator, not {rng!r}") from error


def uniform_weights(rng: np.random.Generator, size: int) -> Ints:
    """Whole numbers drawn uniformly from 0 to `TOTAL` − 1."""
    return rng.integers(TOTAL, size=size)


def bernoulli(rng: np.random.Generator, weight: int, size: int) -> Bools:
    """Coins that come up true with probability exactly `weight / TOTAL`."""
    return uniform_weights(rng, size) < weight
