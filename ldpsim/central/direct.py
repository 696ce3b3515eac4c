"""The Laplace and Gaussian mechanisms: the same noise on every answer."""

from ldpsim.central.linear import Decoded
from ldpsim.central.mechanism import Calibration, Request
from ldpsim.central.sensitivity import sensitivity
from ldpsim.central.sums import Totals


def direct(request: Request) -> Decoded:
    """Noise on each query, scaled to the largest distance between two columns."""
    from scipy.sparse import eye_array

    totals, count, norm = Totals.of(request.workload), len(request.workload), request.norm
    noise = Calibration(request, sensitivity(totals.workload, norm), count, totals.error(norm))
    return Decoded(request.workload, noise, totals, eye_array(count, format="csr"), totals.offset)
