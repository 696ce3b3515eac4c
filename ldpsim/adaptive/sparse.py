"""The noise of the sparse vector technique, in which only failed comparisons cost privacy.

A comparison fails where gap + noise ≥ threshold + level. For a neighbouring data set, raise the
level by one record's worth, which keeps every pass a pass, and each failure's noise by two.
"""

from dataclasses import dataclass

from ldpsim.accounting.budget import per_use, split
from ldpsim.central.noise import Laplace, laplace
from ldpsim.errors import LimitError

MAX_FAILURES = 10**6

# One record's worth, with room for a sum's rounding error, and to round each move up to its grid.
_MOVE = 1 + 2**-10


@dataclass(frozen=True)
class SparseVector:
    """Noise in units of records: on the threshold, on each gap, and on an answer after a failure.

    With `redraws`, each failure ends a round, and the next round has a new level.
    """

    level: Laplace
    gap: Laplace
    answer: Laplace
    redraws: bool

    @classmethod
    def of(cls, level: float, gap: float, answer: float, *, redraws: bool) -> "SparseVector":
        """From the ε of one level, of one failure, and of one answer."""
        return cls(
            laplace(_MOVE, level, entries=1),
            laplace(_MOVE, gap / 2, entries=1),
            laplace(_MOVE, answer, entries=1),
            redraws,
        )


def one_level(epsilon: float, failures: int, *, answers: bool = True) -> SparseVector:
    """Lap(1/ε₁) once, Lap(2c/ε₂) on gaps and Lap(c/ε₃) on answers, for c failures.

    ε₁ : ε₂ = 1 : (2c)^⅔ gives a comparison the least variance. Without `answers`, ε₃ is 0 and
    `answer` must stay unused.
    """
    _check_failures(failures)
    compared, answered = split(epsilon, [2, 1]) if answers else (epsilon, epsilon)
    level, gaps = split(compared, [1, (2 * failures) ** (2 / 3)])
    each = per_use(gaps, failures), per_use(answered, failures)
    return SparseVector.of(level, *each, redraws=False)


def in_rounds(epsilon: float, failures: int, delta: float = 0.0) -> SparseVector:
    """Thresholdout's Lap(2σ), Lap(4σ) and Lap(σ). A round costs 2/σ, and rounds compose."""
    _check_failures(failures)
    return SparseVector.of(*split(per_use(epsilon, failures, delta), [1, 1, 2]), redraws=True)


def _check_failures(failures: int) -> None:
    if failures > MAX_FAILURES:
        raise LimitError(
            f"a budget of {failures:,} is past the limit of {MAX_FAILURES:,}. Use noise addition"
        )
