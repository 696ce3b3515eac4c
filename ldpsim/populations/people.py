"""From rows to people."""

from ldpsim.arrays import Array, Ints
from ldpsim.randomness import Rng, generator


def one_row_each(ids: Array, rng: Rng = None) -> Ints:
    """For each person, in a random order, the number of one of their rows, chosen at random.

    >>> import numpy as np
    >>> sorted(one_row_each(np.array(["a", "b", "a"]), rng=1).tolist()) in ([0, 1], [1, 2])
    True
    """
    import pandas as pd

    source = generator(rng)
    order = source.permutation(len(ids))
    # Shuffled again, since people with more rows would come first.
    return source.permutation(order[~pd.Index(ids[order]).duplicated()])
