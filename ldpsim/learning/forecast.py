"""The clients that conjunctions need, far past the sizes whose matrix can be written out."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ldpsim import checks
from ldpsim.channels.cap import best_threshold, lean
from ldpsim.errors import LimitError
from ldpsim.learning.kearns import kearns_learner

if TYPE_CHECKING:
    import pandas as pd

MOST_BITS = 500


def conjunction_forecast(
    bits: Iterable[int], epsilon: float, alpha: float, beta: float = 0.05
) -> "pd.DataFrame":
    """For monotone conjunctions of each number of `bits`: the clients for `kearns` and `gamma2`.

    Kearns's figure is his learner's guarantee. The other predicts that of the agnostic learner on
    the γ₂ mechanism: each of 2^d losses has the standard deviation (2/√3)^d / m, where m is
    PrivUnitG's lean. The norm is that of the 0/1 matrix, within ½ of the loss matrix's.

    >>> table = conjunction_forecast([10, 40], epsilon=1.0, alpha=0.1)
    >>> (table["kearns"] < table["gamma2"]).tolist()
    [False, True]
    """
    import pandas as pd

    beta, rows = checks.fraction("beta", beta), []
    for count in bits:
        if checks.whole("the number of bits", count) > MOST_BITS:
            raise LimitError(f"{count:,} bits are past the limit of {MOST_BITS}. Forecast fewer")
        kearns = kearns_learner(count, epsilon, alpha, "blocks").clients_needed(beta)
        deviation = (2 / math.sqrt(3)) ** count / lean(best_threshold(epsilon), math.exp(-epsilon))
        # The best estimate may rise by one reach, and any of the others fall by another.
        reaches = sum(math.sqrt(2 * math.log(2 * many / beta)) for many in (1, 2**count))
        rows.append((count, float(kearns), (deviation * reaches / alpha) ** 2))
    return pd.DataFrame(rows, columns=["bits", "kearns", "gamma2"])
