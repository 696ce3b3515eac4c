import numpy as np
import pytest

import ldpsim
from ldpsim import InputError, workloads

PROTOCOL = ldpsim.design(workloads.histogram(4), 1.0, "grr")


def test_tallies_add_up_to_the_tally_of_all_the_messages():
    transcripts = [PROTOCOL.randomizer.randomize([0, 1, 2, 3] * 10, rng=seed) for seed in range(3)]
    total = sum(map(PROTOCOL.aggregator.tally, transcripts))
    everything = np.concatenate([each.messages for each in transcripts])
    assert total.count == 120
    assert np.array_equal(total.sums, np.bincount(everything))


def test_a_batch_is_never_counted_twice():
    transcript = PROTOCOL.randomizer.randomize([0, 1])
    with pytest.raises(InputError, match="twice"):
        PROTOCOL.aggregator.tally([transcript, transcript.shuffle()])


def test_another_randomizers_messages_are_refused():
    other = ldpsim.design(workloads.histogram(4), 1.1, "grr")
    transcript = other.randomizer.randomize([0])
    with pytest.raises(InputError, match="another randomizer"):
        PROTOCOL.aggregator.estimate(transcript)
    with pytest.raises(InputError, match="different randomizers"):
        PROTOCOL.aggregator.tally([]) + other.aggregator.tally(transcript)
