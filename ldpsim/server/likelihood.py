"""The most likely histogram, by iterative Bayesian updates."""

from ldpsim.arrays import Floats
from ldpsim.errors import NotApplicableError
from ldpsim.server.decoder import FlatDecoder
from ldpsim.transcript import Tally


def likeliest(decoder: FlatDecoder, tally: Tally) -> Floats:
    """The distribution of values under which the tally is most likely."""
    raise NotApplicableError("this method's tally has no likelihood; use consistent()")
