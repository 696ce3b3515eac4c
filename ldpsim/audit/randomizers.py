"""Auditing one of our own randomizers, on the bytes that a transcript would hold."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ldpsim import checks
from ldpsim.accounting.epsilon import LARGEST
from ldpsim.arrays import Array, Ints
from ldpsim.audit.likelihood import log_likelihood
from ldpsim.audit.search import Audit, search
from ldpsim.channels import Channel
from ldpsim.client import Randomizer
from ldpsim.domain import Domain, Text
from ldpsim.errors import LimitError, NotApplicableError
from ldpsim.randomness import Rng, generator

_SAMPLES = 500_000
_MOST_ENTRIES = 1 << 23
_DECLARED = "the likelihood that the channel declares"


def audit_randomizer(
    subject: Any, samples: int | None = None, confidence: float = 0.99, rng: Rng = None
) -> Audit:
    """The exact ε of a randomizer, or of what has one, and a measured lower bound.

    >>> from ldpsim import design, workloads
    >>> found = audit_randomizer(design(workloads.histogram(4), 1.0, "grr"), 50_000, rng=0)
    >>> 0.9 < found.lower_bound <= found.exact <= 1
    True
    """
    randomizer: Randomizer = getattr(subject, "randomizer", subject)
    channel, domain = randomizer.parameters, randomizer.domain
    confidence = checks.fraction("confidence", confidence)
    source = None if rng is None else generator(rng)
    rows = _candidates(randomizer)

    @cache
    def sent(at: int, count: int) -> Array:
        return randomizer.randomize_codes(np.repeat(rows[[at]], count, axis=0), source).messages

    def as_bytes(chosen: Sequence[int], count: int) -> list[Array]:
        return [sent(at, count).reshape(count, -1) for at in chosen]

    def as_likelihoods(chosen: Sequence[int], count: int) -> list[Array]:
        held = [channel.inputs(domain, rows[[at]]) for at in chosen]
        return [_log_ratios(channel, sent(at, count), held) for at in chosen]

    usual = max(1000, min(_SAMPLES, _MOST_ENTRIES // math.prod(channel.shape)))
    samples = usual if samples is None else checks.whole("samples", samples)
    if samples > 20 * usual:
        raise LimitError(f"messages this long can be audited on at most {20 * usual:,} samples")
    # The searches share their messages, and each takes half of the chance of a false alarm.
    names, each = [_describe(domain, row) for row in rows], (1 + confidence) / 2
    blind = search(as_bytes, names, samples, each)
    declared = replace(search(as_likelihoods, names, samples, each), evidence=_DECLARED)
    found = max(blind, declared, key=lambda audit: audit.lower_bound)
    return replace(found, confidence=confidence, exact=randomizer.epsilon)


def _log_ratios(channel: Channel, messages: Array, held: Sequence[Ints]) -> Ints:
    """Each message's likelihood under each input against the first, in whole steps of ε/16."""
    first, *others = (log_likelihood(channel, messages, each) for each in held)
    ratios = np.nan_to_num(np.column_stack(others) - first[:, None])
    return np.asarray(np.rint(16 * ratios / np.clip(channel.epsilon, 1e-9, LARGEST)), np.int64)


def _candidates(randomizer: Randomizer) -> Ints:
    """Records that are likely to be far apart. Public attributes are the same in all of them."""
    domain = randomizer.domain
    columns = [
        each.encode(["a" * each.max_bytes, "z" * each.max_bytes, "m"])
        if isinstance(each, Text)
        else np.array([[0], [each.levels - 1], [each.size // 2]])
        for each in domain
    ]
    rows = np.hstack([part * (not each.public) for part, each in zip(columns, domain, strict=True)])
    if not any(each.public for each in domain):
        with suppress(NotApplicableError):
            table = randomizer.channel()
            row = table[(table.max(axis=1) * np.ptp(np.log(table + 1e-300), axis=1) ** 16).argmax()]
            rows = np.vstack([rows[:2], domain.unflatten([row.argmin(), row.argmax()])])
    distinct = np.unique(rows, axis=0)
    return distinct if len(distinct) > 1 else rows[:2]


def _describe(domain: Domain, row: Ints) -> str:
    parts = []
    for each in list(domain)[:3]:
        codes = row[domain.column(each.name) :][: each.width]
        text = isinstance(each, Text) and f"{each.name} = {each.decode(codes[None])[0]}"
        parts.append(text or each.equals(int(codes[0])))
    return "[" + ", ".join(parts) + ", …" * (len(domain) > 3) + "]"
