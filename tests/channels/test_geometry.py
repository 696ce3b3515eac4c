"""The cyclic numbering of projective spaces."""

import numpy as np
import pytest

from ldpsim.channels.geometry import hyperplane, points


@pytest.mark.parametrize(
    ("order", "dimension"),
    [(2, 3), (2, 12), (3, 5), (4, 3), (4, 5), (7, 3), (8, 4), (9, 4), (125, 3), (211, 3)],
)
def test_any_two_hyperplanes_meet_in_a_subspace_of_the_next_size(order, dimension):
    offsets = hyperplane(order, dimension)
    shared = np.rint(np.fft.irfft(abs(np.fft.rfft(offsets)) ** 2, len(offsets)))
    assert len(offsets) == points(order, dimension)
    assert shared[0] == points(order, dimension - 1)
    assert (shared[1:] == points(order, dimension - 2)).all()


def test_the_numbering_never_changes():
    """Saved protocols rely on it: a client and a server each derive it on their own."""
    assert np.flatnonzero(hyperplane(4, 3)).tolist() == [3, 5, 10, 11, 14]
