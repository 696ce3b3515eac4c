"""Writing small scenarios, and running the command line as a user does."""

import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

SHIPPED = Path(__file__).parent.parent / "scenarios"
COMMAND = [sys.executable, "-m", "ldpsim"]


def write_scenario(folder, task=None, **keys):
    """A quick scenario, with some keys replaced, or removed by None."""
    scenario = {
        "domain": {"x": {"min": 0, "max": 7}},
        "population": {"distribution": {"zipf": 1}},
        "task": {"kind": "estimate", "workload": {"prefix": "x"}, **(task or {})},
        "methods": ["gamma2", "grr"],
        "epsilon": 1,
        "clients": 2000,
        "trials": 4,
        "seed": 1,
        **keys,
    }
    path = folder / "scenario.yaml"
    YAML().dump({key: value for key, value in scenario.items() if value is not None}, path)
    return path


def ldpsim_command(*arguments, cwd, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", **options)
