"""Large tables for the benchmarks."""

import numpy as np
import pandas as pd

ROWS = 5_000_000
HEALTH = ["excellent", "good", "fair", "poor"]


def people(rng, rows):
    latency = rng.lognormal(4, 1, rows).round(3)
    latency[rng.random(rows) < 0.01] = np.nan
    return {
        "age": rng.integers(100, size=rows),
        "health": rng.choice(HEALTH, rows),
        "latency": latency,
        "city": rng.choice(["Oslo", "Lima", "Accra"], rows),
    }


def write_table(path, columns=people, rows=ROWS, **form):
    """Write a twentieth of the rows twenty times, which is far quicker and reads the same."""
    frame = pd.DataFrame(columns(np.random.default_rng(0), rows // 20))
    header, body = frame.to_csv(index=False, **form).encode().split(b"\n", 1)
    path.write_bytes(header + b"\n" + body * 20)
    return path
