"""Scenario files: their keys, their tasks, the runner and the report."""

from ldpsim.scenario.runner import run_scenario
from ldpsim.scenario.task import Results

__all__ = ["Results", "run_scenario"]
