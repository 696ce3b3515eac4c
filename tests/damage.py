"""Damaging files at random, with a cap on the time and memory that reading them may take."""

import contextlib
import tracemalloc
from datetime import timedelta

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

FUZZ = settings(
    derandomize=True,
    max_examples=150,
    # A case takes milliseconds. This is there to catch one that never ends well.
    deadline=timedelta(seconds=30),
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
MEMORY_CAP = 50e6


@contextlib.contextmanager
def within_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MEMORY_CAP
    finally:
        tracemalloc.stop()


def damaged(data, whole, pieces=None):
    """`whole` with a few bytes replaced, added or removed, or with its end cut off."""
    start = data.draw(st.integers(0, min(40, len(whole))) | st.integers(0, len(whole)))
    stop = data.draw(st.integers(start, start + 3) | st.just(len(whole)))
    return (
        whole[:start]
        + data.draw(st.binary(max_size=3) if pieces is None else pieces)
        + whole[stop:]
    )
