"""A decoder's exact moments, by going through every message of a small channel."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from ldpsim.channels import Choice
from ldpsim.server.sums import statistics
from ldpsim.transcript import Tally

ALARM = 1e-9


def every_message(channel):
    """All valid messages, in the order of `probabilities`."""
    if channel.outcomes:
        return np.arange(channel.outcomes, dtype=channel.dtype)
    if isinstance(channel, Choice):
        parts = enumerate(channel.parts)
        return np.concatenate([channel.wrap(number, every_message(part)) for number, part in parts])
    (length,) = channel.shape
    entries = (np.arange(256 if length < 3 else 32, dtype=channel.dtype),) * length
    messages = np.stack(np.meshgrid(*entries), axis=-1).reshape(-1, length)
    messages = messages[channel.valid(messages)]
    return messages[np.argsort(channel.index(messages))]


@dataclass(frozen=True)
class Enumeration:
    """Each message's (queries, messages) contribution and its (messages, clients) probability."""

    contributions: np.ndarray
    chances: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, decoder, inputs):
        channel = decoder.channel
        sums = np.array([statistics(channel, one[None]) for one in every_message(channel)])
        contributions = np.array([decoder.answers(Tally(each, 1)) for each in sums]).T
        return cls(contributions, channel.probabilities_at(inputs), sums)

    @property
    def means(self):
        return self.contributions @ self.chances

    @property
    def variances(self):
        return self.contributions**2 @ self.chances - self.means**2

    @property
    def reaches(self):
        """Each query's largest error."""
        return abs(self.contributions[:, :, None] - self.means[:, None]).max(axis=(1, 2))

    def covariance(self, shares):
        moments = self.contributions * (self.chances @ shares) @ self.contributions.T
        return moments - self.means * shares @ self.means.T

    def tally(self, shares, clients=10**14):
        """The expected tally of so many clients that its noise is nothing."""
        return Tally(clients * (self.chances @ shares) @ self.sums, clients)


def follows(channel, messages, chances):
    """Whether messages pass a chi-squared test, which right ones fail with probability `ALARM`."""
    counts = np.bincount(channel.index(messages), minlength=len(chances))
    assert chances.min() * len(messages) > 10, "too few messages for the test"
    return stats.chisquare(counts, chances * len(messages)).pvalue > ALARM
