"""Generators, and exact draws from integer weights."""

import secrets
from typing import TypeAlias

import numpy as np

from ldpsim.arrays import Bools, Floats, Ints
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


def random_words(rng: np.random.Generator, size: int) -> Ints:
    """Uniform 64-bit words."""
    return rng.integers(1 << 64, size=size, dtype=np.uint64)


def bernoulli(rng: np.random.Generator, weight: int, size: int) -> Bools:
    """Coins that come up true with probability exactly `weight / TOTAL`."""
    # A uniform number's first byte settles all but one coin in 256, so draw the rest only then.
    leading, rest = divmod(weight, TOTAL >> 8)
    first = random_words(rng, -(-size // 8)).view(np.uint8)[:size]
    coins = first < leading
    ties = np.flatnonzero(first == leading)
    coins[ties] = rng.integers(TOTAL >> 8, size=len(ties)) < rest
    return coins


def integer_weights(shares: Floats) -> Ints:
    """Positive whole numbers in proportion to `shares`, with each column summing to `TOTAL`."""
    weights = np.maximum(np.rint(shares / shares.sum(axis=0) * TOTAL), 1).astype(np.int64)
    heaviest = weights.argmax(axis=0, keepdims=True)
    corrected = weights.max(axis=0, keepdims=True) + TOTAL - weights.sum(axis=0, keepdims=True)
    np.put_along_axis(weights, heaviest, corrected, axis=0)
    return np.asarray(weights)
