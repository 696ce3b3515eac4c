"""An empirical lower bound on a local randomizer's ε, from its messages alone."""

import itertools
import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ldpsim import checks
from ldpsim.arrays import Array
from ldpsim.audit.bound import empirical_epsilon
from ldpsim.audit.scores import learn_scores
from ldpsim.errors import InputError, LimitError

MAX_VALUES = 16
MAX_SAMPLES = 10**7
# Picking the pair and the score needs less care than the bound itself.
_PICKING_CONFIDENCE = 0.999


@dataclass(frozen=True)
class Audit:
    """With probability `confidence`, the real ε is at least `lower_bound`.

    A bound above the claimed ε shows a fault. One below it proves nothing. `exact` is the ε that
    our own randomizers work out from their parameters.
    """

    lower_bound: float
    confidence: float
    samples: int
    values: tuple[Any, Any]
    evidence: str
    exact: float | None = None

    def __str__(self) -> str:
        found = (
            f"Measured: ε ≥ {self.lower_bound:.4f} with {100 * self.confidence:g}% confidence, "
            f"from {self.samples:,} messages each for {self.values[0]} and {self.values[1]}, "
            f"told apart by {self.evidence}."
        )
        return found if self.exact is None else f"Exact: ε = {self.exact:.12g}.\n{found}"


def audit_callable(
    mechanism: Callable[[Any], Any],
    values: Iterable[Any],
    samples: int = 20_000,
    confidence: float = 0.99,
) -> Audit:
    """Audit any function from one value to one message, on every pair of a few `values`.

    A message may be a number, an array or a list of numbers, text, or anything that can be pickled.

    >>> rng = np.random.default_rng(0)
    >>> found = audit_callable(lambda bit: bit ^ (rng.random() < 0.1), [0, 1])
    >>> 1.9 < found.lower_bound < 2.2  # ln 9
    True
    """
    values = list(values)

    def draw(chosen: Sequence[int], count: int) -> list[Array]:
        messages = _serialise([mechanism(values[at]) for at in chosen for _ in range(count)])
        return np.split(messages, len(chosen))

    return search(draw, values, samples, confidence)


def search(
    draw: Callable[[Sequence[int], int], list[Array]],
    values: Sequence[Any],
    samples: int,
    confidence: float,
) -> Audit:
    """Find the pair of values and the score that separate best, and bound ε on fresh messages.

    `draw(numbers, count)` gives, for each of those values, a 2-D array of that many messages.
    """
    samples, confidence = (
        checks.whole("samples", samples, 100),
        checks.fraction("confidence", confidence),
    )
    if samples > MAX_SAMPLES:
        raise LimitError(f"an audit takes at most {MAX_SAMPLES:,} samples for each value")
    if not 2 <= len(values) <= MAX_VALUES:
        raise InputError(f"an audit compares 2 to {MAX_VALUES} values, not {len(values)}")
    pairs = list(itertools.combinations(range(len(values)), 2))
    if len(pairs) > 1:
        pilots = draw(range(len(values)), max(100, samples // 8))
        pairs.sort(key=lambda pair: -_best(pilots[pair[0]], pilots[pair[1]])[0])
    # One draw, so that messages of uneven length are all laid out alike.
    first, second = draw(pairs[0], 2 * samples)
    _, evidence, score = _best(first[:samples], second[:samples])
    bound = empirical_epsilon(score(first[samples:]), score(second[samples:]), confidence)
    return Audit(bound, confidence, samples, (values[pairs[0][0]], values[pairs[0][1]]), evidence)


def _best(first: Array, second: Array) -> tuple[float, str, Any]:
    cut = 3 * len(first) // 4
    tried = [
        (
            empirical_epsilon(score(first[cut:]), score(second[cut:]), _PICKING_CONFIDENCE),
            name,
            score,
        )
        for name, score in learn_scores(first[:cut], second[:cut])
    ]
    return max(tried, key=lambda each: each[0])


def _serialise(messages: list[Any]) -> Array:
    """Messages as rows: of their numbers, in order, if all are alike, and else of their bytes."""
    try:
        rows = np.array(messages)
    except ValueError:
        rows = np.array(None)
    if rows.dtype.kind in "biuf" and rows.size:
        return rows.reshape(len(messages), -1).astype(float if rows.dtype.kind == "f" else np.int64)
    # Pickle only writes here. Nothing is ever loaded.
    written = [pickle.dumps(message) for message in messages]
    lengths = np.array([len(each) for each in written])
    padded = np.array(written).view(np.uint8).reshape(len(written), -1)
    return np.column_stack([lengths.astype(np.uint16), padded])
