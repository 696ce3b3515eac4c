import numpy as np
import pytest

import ldpsim
from ldpsim import workloads
from ldpsim.protocols import designed
from ldpsim.server import TableDecoder
from ldpsim.server.tall import TallDecoder


@pytest.mark.parametrize("epsilon", [0.1, 1.0, 6.0])
def test_it_agrees_with_the_decoder_that_writes_every_range_out(epsilon, monkeypatch):
    workload = workloads.stack([workloads.all_ranges(9), workloads.prefix(9)], [1, 3])
    written = ldpsim.design(workload, epsilon, "channel", "total")
    monkeypatch.setattr(designed, "MAX_DENSE_ENTRIES", 0)
    protocol = ldpsim.design(workload, epsilon, "channel", "total")
    tall = protocol.decoder
    assert isinstance(tall, TallDecoder)
    assert protocol.risk == pytest.approx(written.risk, rel=0.02)

    plain, shares = TableDecoder(tall.channel, tall.queries, tall.prior), np.arange(9) / 36
    tally = protocol.aggregator.tally(protocol.randomizer.randomize(np.arange(9), rng=0))
    assert tall.answers(tally) == pytest.approx(plain.answers(tally))
    assert tall.variances_at(shares) == pytest.approx(plain.variances_at(shares), abs=1e-9)
    assert protocol.risk == pytest.approx(plain.total_variance(workload.weights**2))
    assert (tall.worst_variances() >= plain.worst_variances() - 1e-9).all()
    assert (tall.tail_scales() >= plain.tail_scales() - 1e-9).all()
